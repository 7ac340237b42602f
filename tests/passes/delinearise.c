// a[i * n + j] becomes a[i][j].
void f(long n, float *a) {
    for (long i = 0; i < n; i++)
        for (long j = 0; j < n; j++) a[i * n + j] /= 3;
}

/* LISTINGS
; after clamp-subscripts
region at delinearise.c:3:5 in f
  parameter n: i64
  parameter a: ptr {roots=['%a']}
body:
  for i in 0 .. n {location=delinearise.c:3:5}
    for j in 0 .. n {location=delinearise.c:4:9}
      store ptradd.ptr(a, add(mul(j, 4), mul(mul(n, i), 4))) {align=4, tag=!31} = fdiv(load.float(ptradd.ptr(a, add(mul(j, 4), mul(mul(n, i), 4)))) {align=4, tag=!31}, 3.0:float)

; after delinearise
region at delinearise.c:3:5 in f
  parameter n: i64
  parameter a: ptr {roots=['%a']}
  array %a {base=a, strides=[mul(n, 4), 4]}
body:
  for i in 0 .. n {location=delinearise.c:3:5}
    for j in 0 .. n {location=delinearise.c:4:9}
      store &%a[i][j] {align=4, tag=!31} = fdiv(load.float(&%a[i][j]) {align=4, tag=!31}, 3.0:float)

*/
