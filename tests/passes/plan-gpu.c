// flags: --target=gpu
// The loop becomes a kernel, and host code that launches it.
float a[1 << 20];
void f(void) {
    for (long i = 0; i < 1 << 20; i++) a[i] /= 3;
}

/* LISTINGS
; after order-errno
region at plan-gpu.c:5:5 in f
  parameter a: ptr {objects=[['@a']], roots=['@a'], readable_bytes=4194304, object_bytes=4194304, size=4194304}
  array %a {base=a, strides=[4]}
body:
  for i in 0 .. 1048576 {location=plan-gpu.c:5:5}
    store &%a[i] {align=4, tag=!23} = fdiv(load.float(&%a[i]) {align=4, tag=!23}, 3.0:float)

; after plan-gpu: gpu host
region at plan-gpu.c:5:5 in f
  parameter a: ptr {objects=[['@a']], roots=['@a'], readable_bytes=4194304, object_bytes=4194304, size=4194304}
  parameter results: ptr
guard:
  require that the arrays lie within the address space: 1:i1
body:
  points: i64 = 1048576
  launch {kernel=kernel, threads=points, result_bytes=0, arguments=[points]}

; after plan-gpu: gpu kernel 0
region at plan-gpu.c:5:5 in f
  parameter group: index
  parameter thread: index
  parameter status: ptr
  parameter a: ptr
  parameter first: i64
  parameter end: i64
  parameter points: i64
body:
  points.1: i64 = points
  doubt: i1 = 0:i1
  if slt(add(thread, mul(group, 256)), points.1)
    i: index = zext.i64(trunc.i32(add(thread, mul(group, 256))))
    let $0 = fdiv(load.float(ptradd.ptr(a, add(mul(i, 4), mul(and(first, -16), -1)))) {align=4}, 3.0:float)
    doubt: i1 = or(doubt, funo($0, $0))
    store ptradd.ptr(a, add(mul(i, 4), mul(and(first, -16), -1))) {align=4} = fdiv(load.float(ptradd.ptr(a, add(mul(i, 4), mul(and(first, -16), -1)))) {align=4}, 3.0:float)
  if doubt
    store ptradd.ptr(status, 8) {align=4} = 1:i32

*/
