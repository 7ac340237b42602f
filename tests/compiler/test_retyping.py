"""A loop that may overwrite what it has read as another type still gets threads for its reading."""

import pglc

SOURCE = """\
static int band_of(const double *edge, int n, double amount) {
  int lo = 0, hi = n;
  while (hi - lo > 1) { int mid = (lo + hi) / 2; if (edge[mid] > amount) hi = mid; else lo = mid; }
  return lo;
}
static int up_to_sentinel(const double *edge, int n, double amount) {
  int at = 0;
  while (edge[at] < amount) at++;
  return at;
}
#define USING(search) for (int p = 0; p < n; p++) for (int c = 0; c < m; c++) \\
  band[p * m + c] = search(edge + c * k, k, p);
#define NEST USING(up_to_sentinel)
void allocated(int n, int m, int k, const double *edge, int *band) { NEST }
void bisected(int n, int m, int k, const double *edge, int *band) { USING(band_of) }
void restricted(int n, int m, int k, const double *edge, int *restrict band) { NEST }
int band[1 << 20];
void declared(int n, int m, int k, const double *edge) { NEST }
"""


def test_stores_stay_in_order_only_if_their_memory_may_change_type(tmp_path):
    (tmp_path / "bands.c").write_text(SOURCE)
    remarks = pglc.explain(tmp_path / "bands.c", flags=["--target=cpu", "-march=native"])
    threaded = {each.location.function: each.reason for each in remarks if "threads" in each.reason}
    deferred = {name: "ordered part" in reason for name, reason in threaded.items()}
    assert deferred == {"allocated": True, "bisected": False, "restricted": False, "declared": False}
