subdir('mutant')
subdir('unit')
