# An inspector without inspector/tools/ and the command table. Never installed.
# All of a run's code is linked, used or not, so a call into a tool from anywhere in it fails the build.
libraries = []
foreach part : parts_of_a_run
  libraries += library_of[part]
endforeach
executable('cordon-inspector', programs['inspector']['main'], 'dispatch.cpp', link_whole: libraries,
           dependencies: [programs['inspector']['needs'], heap['inspector']], link_args: '-Wl,--no-gc-sections')
