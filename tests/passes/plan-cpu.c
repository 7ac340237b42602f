// A parallel loop around a call gets threads.
__attribute__((noinline)) static long chain(long x) {
    while (x > 1) x = x & 1 ? 3 * x + 1 : x / 2;
    return x;
}
void f(long n, long *a) {
    for (long i = 0; i < n; i++) a[i] = chain(i);
}

/* LISTINGS
; after order-errno
region at plan-cpu.c:7:5 in f
  parameter n: i64
  parameter f3320106c2033912: ptr
  parameter a: ptr {roots=['%a']}
  array %a {base=a, strides=[8]}
body:
  for i in 0 .. n {location=plan-cpu.c:7:5}
    chain: i64 = invoke {thunk=f3320106c2033912, args=[i], offsets=[0, 8], bytes=16, name='chain', cycles=45.2, follows=[]}
    store &%a[i] {align=8, tag=!24} = chain

; after plan-cpu: cpu plain
region at plan-cpu.c:7:5 in f
  parameter n: i64
  parameter f3320106c2033912: ptr
  parameter a: ptr {roots=['%a']}
  array %a {base=a, strides=[8]}
guard:
  require that no index arithmetic wraps around: ult(add(n, 1099511627776), 2199023255552)
body:
  task: index = parallel {count=smax(n, 0), cycles=fmul(uitofp.double(smax(n, 0)), 46.343312101730554:double)}
    i: index = task
    chain: i64 = invoke {thunk=f3320106c2033912, args=[i], offsets=[0, 8], bytes=16, name='chain', cycles=45.2, follows=[]}
    store &%a[i] {align=8, tag=!24} = chain

*/
