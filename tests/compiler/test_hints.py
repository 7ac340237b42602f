"""A hint is advice that a user can follow."""

import pglc

SOURCE = """\
#include <errno.h>
#include <math.h>
#include <stdio.h>
void log_value(double);
int logs(int n, const double *x, double *y) {
  int bad = 0;
  for (int i = 0; i < n; i++) { errno = 0; y[i] = log(x[i]); bad += errno != 0; }
  for (int i = 0; i < n; i++) printf("%g\\n", y[i]);
  for (int i = 0; i < n; i++) log_value(y[i]);
  errno = 0;
  for (int i = 0; i < n; i++) { y[i] = log(x[i]); bad += errno != 0; }
  return bad;
}
"""


def test_no_hint_says_to_define_a_function_of_the_c_library(tmp_path):
    (tmp_path / "logs.c").write_text(SOURCE)
    hints = {each.location.line: each.hint for each in pglc.explain(tmp_path / "logs.c")}
    assert hints[7] == hints[11]
    assert "test errno once after the loop" in hints[7]
    assert hints[8] == "move the call out of the loop"
    assert "define `log_value()` in this file" in hints[9]
