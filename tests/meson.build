subdir('mutant')
subdir('run_only')
subdir('unit')
if get_option('fuzz')
  subdir('fuzz')
endif
