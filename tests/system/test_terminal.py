"""The status line of a long run."""
import fcntl
import os
import termios

from harness.site import wait_until


def test_a_long_run_shows_a_status_line_and_erases_it_before_the_result(site):
    site.env.update(TERM="xterm", NO_COLOR="1")
    site.tool("echo")
    site.tool("wait")
    site.agent("call('echo'); call('wait', {'file': 'go'}); result(done=True)")
    controller, terminal = os.openpty()
    run = site.start(stdout=terminal, stderr=terminal, start_new_session=True,
                     preexec_fn=lambda: fcntl.ioctl(2, termios.TIOCSCTTY, 0))
    screen = bytearray()
    wait_until(lambda: screen.extend(os.read(controller, 999)) or b"s: 1 allowed, 0 denied\r" in screen)
    site.write("data/go", "")
    wait_until(lambda: screen.extend(os.read(controller, 999)) or b"completed" in screen)
    assert b'denied\r\x1b[K{"done":true}\r\ncordon: run' in screen
    assert run.wait().code == 0
    os.close(controller)
    os.close(terminal)
