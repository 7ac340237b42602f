// This CPU has fused multiply-adds. The front end has pinned all but those that may be reordered.
void f(long n, float *a, float x) {
    _Pragma("clang fp reassociate(on)") for (long i = 0; i < n; i++) a[i] = a[i] * x + 1;
}

/* LISTINGS
; after simplify
region at contract.c:3:41 in f {reassociates, approximates}
  parameter n: i64
  parameter a: ptr {roots=['%a']}
  parameter x: float
  array %a {base=a, strides=[4]}
body:
  for i in 0 .. n {location=contract.c:3:41}
    store &%a[i] {align=4, tag=!22} = fmuladd(load.float(&%a[i]) {align=4, tag=!22}, x, 1.0:float) {promise=reassociate}

; after contract
region at contract.c:3:41 in f {reassociates, approximates}
  parameter n: i64
  parameter a: ptr {roots=['%a']}
  parameter x: float
  array %a {base=a, strides=[4]}
body:
  for i in 0 .. n {location=contract.c:3:41}
    store &%a[i] {align=4, tag=!22} = fma(load.float(&%a[i]) {align=4, tag=!22}, x, 1.0:float) {promise=reassociate}

*/
