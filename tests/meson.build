subdir('mutant')
subdir('unit')
if get_option('fuzz')
  subdir('fuzz')
endif
