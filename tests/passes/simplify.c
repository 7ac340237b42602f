// The copies that SSA form left between the loops are merged.
void f(long n, float *restrict a, const float *restrict b) {
    for (long i = 0; i < n; i++) {
        float s = 0;
        for (long j = 0; j < n; j++)
            for (long k = 0; k < n; k++) s += b[j + k];
        a[i] = s;
    }
}

/* LISTINGS
; after guard-overlap
region at simplify.c:3:5 in f
  parameter n: i64
  parameter b: ptr {roots=['%b'], restrict}
  parameter a: ptr {roots=['%a'], restrict}
  array %b {base=b, strides=[4]}
  array %a {base=a, strides=[4]}
body:
  for i in 0 .. n {location=simplify.c:3:5}
    s: float = 0.0:float
    for j in 0 .. n {location=simplify.c:5:9}
      s.1: float = s
      for k in 0 .. n {location=simplify.c:6:13}
        s.1: float = fadd(s.1, load.float(&%b[add(k, j)]) {align=4, tag=!28, invariant})
      s: float = s.1
    store &%a[i] {align=4, tag=!28} = s

; after simplify
region at simplify.c:3:5 in f
  parameter n: i64
  parameter b: ptr {roots=['%b'], restrict}
  parameter a: ptr {roots=['%a'], restrict}
  array %b {base=b, strides=[4]}
  array %a {base=a, strides=[4]}
body:
  for i in 0 .. n {location=simplify.c:3:5}
    s: float = 0.0:float
    for j in 0 .. n {location=simplify.c:5:9}
      for k in 0 .. n {location=simplify.c:6:13}
        s: float = fadd(s, load.float(&%b[add(k, j)]) {align=4, tag=!28, invariant})
    store &%a[i] {align=4, tag=!28} = s

*/
