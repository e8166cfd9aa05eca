executable('cedar-driver', 'driver.cpp', dependencies: cedar)
