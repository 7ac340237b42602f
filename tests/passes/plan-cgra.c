// flags: --target=cgra
// The loop becomes a launch, whose lanes hand back their sums.
int a[1 << 20];
int f(void) {
    int s = 0;
    for (long i = 0; i < 1 << 20; i++) s += a[i] * 3;
    return s;
}

/* LISTINGS
; after order-errno
region at plan-cgra.c:6:5 in f
  parameter a: ptr {objects=[['@a']], roots=['@a'], readable_bytes=4194304, object_bytes=4194304, size=4194304}
  result s.1: i32
  array %a {base=a, strides=[4]}
body:
  s: i32 = 0:i32
  for i in 0 .. 1048576 {location=plan-cgra.c:6:5}
    s: i32 = add(s, mul(load.i32(&%a[i]) {align=4, tag=!9, invariant}, 3:i32) {promise=nsw}) {promise=nsw}
  s.1: i32 = s

; after plan-cgra: cgra host
region at plan-cgra.c:6:5 in f
  parameter a: ptr {objects=[['@a']], roots=['@a'], readable_bytes=4194304, object_bytes=4194304, size=4194304}
  result s.1: i32
body:
  s: i32 = 0:i32
  states: ptr = launch {mapping=mapping, parameters=[1048576, a, 4, s, 0:i32, 3:i32]}
  s: i32 = load.i32(states) {align=8}
  s: i32 = add(s, load.i32(ptradd.ptr(states, 8)) {align=8})
  s: i32 = add(s, load.i32(ptradd.ptr(states, 16)) {align=8})
  s: i32 = add(s, load.i32(ptradd.ptr(states, 24)) {align=8})
  s: i32 = add(s, load.i32(ptradd.ptr(states, 32)) {align=8})
  s: i32 = add(s, load.i32(ptradd.ptr(states, 40)) {align=8})
  s: i32 = add(s, load.i32(ptradd.ptr(states, 48)) {align=8})
  s: i32 = add(s, load.i32(ptradd.ptr(states, 56)) {align=8})
  s.1: i32 = s

function: "f"
line: 6
ii: 1
min_ii: 1
instructions: [{"opcode": "load", "row": 0, "column": 3, "cycle": 0}, {"opcode": "mul", "row": 1, "column": 2, "cycle": 3}, {"opcode": "add", "row": 0, "column": 2, "cycle": 5}]
words: [2, 4, 6, 2, 8, 8, 262144, 16, 16, 40, 1, 1, 0, 0, 6, 1, 1, 3, 1, 0, 0, 0, 0, 0, 0, 6, 0, 4, 16, 1005893452, 1, 2, 8, 2, 8, 2, 1, 4, 1, 0, 0, 1, 2, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2, 3, 4, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, 0, 1, 0, 0, 0, 0, 0, 0, -1, -1, 5, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, 0, 0, 0, 0, 0, 0, 0, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, 0, 0, 0, 0, 0, 0, 0, 539492611, 671088640, -2122284928, 268468352, 538181896, 768, 125862016, 32898, 536936706, 1073743104, 8421504, 32771, 9, 0, 1, 11]
*/
