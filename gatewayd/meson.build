subdir('cedar')
subdir('model')
