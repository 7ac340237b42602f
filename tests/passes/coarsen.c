// Each item owns its array, so an inspector notes what the iterations will write.
struct item { long length; float *values; };
void f(long n, struct item *items) {
    for (long i = 0; i < n; i++)
        for (long k = 0; k < items[i].length; k++) items[i].values[k] /= 3;
}

/* LISTINGS
; after join: cpu plain
region at coarsen.c:4:5 in f
  parameter n: i64
  parameter items: ptr {roots=['%items']}
  array %items {base=items, strides=[16, 8]}
  array %items.1 {base=items, strides=[16, 4], row_pointers=1, table_offset=8}
guard:
  require that no index arithmetic wraps around: ult(add(n, 1099511627776), 2199023255552)
  let $0 = smax(add(add(mul(trunc.i64(select(sge(n, 1), 0:i128, 1125899906842624:i128)), -1), trunc.i64(select(sge(n, 1), sext.i128(add(n, -1)), -1125899906842624:i128))), 1), 0)
  require that it has enough work to pay for setting up: ule(add(mul(lshr(select(sgt($0, 0), add(mul($0, 16), -8), 0), 12), 100), mul(smax($0, 0), 8)), add(mul(lshr(mul(mul(smax(n, 0), 20), 477), 8), 2), 10000))
  least: i64 = 1125899906842624
  most: i64 = -1125899906842624
  extent: index = smax(n, 0)
  let $0 = smax(smax(mul(threads.i64(), 4), udiv(add(extent, 2047), 2048)), 1)
  size: index = smax(udiv(add(udiv(add(add(extent, $0), -1), $0), 3), 4), 32)
  tiles: index = udiv(add(add(extent, mul(size, 4)), -1), mul(size, 4))
  parts: ptr = local {bytes=2048}
  size.1: i64 = udiv(add(smax(tiles, 1), 127), 128)
  parts.1: i64 = udiv(add(add(size.1, smax(tiles, 0)), -1), size.1)
  part: index = parallel {count=parts.1, cycles=fmul(uitofp.double(smax(n, 0)), 0.923130977155221:double)}
    least.1: i64 = least
    most.1: i64 = most
    for task in mul(part, size.1) .. smin(add(size.1, mul(part, size.1)), tiles)
      tile: index = task
      i_start: index = mul(mul(tile, size), 4)
      least.2: <4 x i64> = broadcast.<4 x i64>(least.1)
      most.2: <4 x i64> = broadcast.<4 x i64>(most.1)
      if and(and(and(slt(0, n), slt(0, add(mul(size, 4), i_start))), slt(0, add(n, mul(i_start, -1)))), slt(0, mul(size, 4)))
        for i in smax(i_start, 0) .. add(smin(n, add(mul(size, 4), i_start)), mul(floormod(smax(add(mul(smax(i_start, 0), -1), smin(n, add(mul(size, 4), i_start))), 0), 4), -1)) {step=4, final}
          taken: <4 x i1> = slt(broadcast.<4 x i64>(0), shuffle.<4 x i64>(load.<8 x i64>(&%items[i][0], shuffle.<8 x i1>(ult(iota.<2 x i8>(), broadcast.<2 x i8>(1:i8)), 0, 0, 0, 0, 0, 0, 0, 1)) {align=8}, 0, 2, 4, 6))
          active: <4 x i1> = taken
          least.2: <4 x i64> = select(active, smin(least.2, broadcast.<4 x i64>(0)), least.2)
          least.2: <4 x i64> = select(active, smin(least.2, mul(add(shuffle.<4 x i64>(load.<8 x i64>(&%items[i][0], shuffle.<8 x i1>(ult(iota.<2 x i8>(), broadcast.<2 x i8>(1:i8)), 0, 0, 0, 0, 0, 0, 0, 1)) {align=8}, 0, 2, 4, 6), broadcast.<4 x i64>(-1)), broadcast.<4 x i64>(4))), least.2)
          most.2: <4 x i64> = select(active, smax(most.2, broadcast.<4 x i64>(3)), most.2)
          most.2: <4 x i64> = select(active, smax(most.2, add(mul(add(shuffle.<4 x i64>(load.<8 x i64>(&%items[i][0], shuffle.<8 x i1>(ult(iota.<2 x i8>(), broadcast.<2 x i8>(1:i8)), 0, 0, 0, 0, 0, 0, 0, 1)) {align=8}, 0, 2, 4, 6), broadcast.<4 x i64>(-1)), broadcast.<4 x i64>(4)), broadcast.<4 x i64>(3))), most.2)
          least.2: <4 x i64> = select(active, smin(least.2, broadcast.<4 x i64>(0)), least.2)
          least.2: <4 x i64> = select(active, smin(least.2, mul(add(shuffle.<4 x i64>(load.<8 x i64>(&%items[i][0], shuffle.<8 x i1>(ult(iota.<2 x i8>(), broadcast.<2 x i8>(1:i8)), 0, 0, 0, 0, 0, 0, 0, 1)) {align=8}, 0, 2, 4, 6), broadcast.<4 x i64>(-1)), broadcast.<4 x i64>(4))), least.2)
          most.2: <4 x i64> = select(active, smax(most.2, broadcast.<4 x i64>(3)), most.2)
          most.2: <4 x i64> = select(active, smax(most.2, add(mul(add(shuffle.<4 x i64>(load.<8 x i64>(&%items[i][0], shuffle.<8 x i1>(ult(iota.<2 x i8>(), broadcast.<2 x i8>(1:i8)), 0, 0, 0, 0, 0, 0, 0, 1)) {align=8}, 0, 2, 4, 6), broadcast.<4 x i64>(-1)), broadcast.<4 x i64>(4)), broadcast.<4 x i64>(3))), most.2)
        strip: index = add(smin(n, add(mul(size, 4), i_start)), mul(floormod(smax(add(mul(smax(i_start, 0), -1), smin(n, add(mul(size, 4), i_start))), 0), 4), -1))
        count: index = smin(add(smin(n, add(mul(size, 4), i_start)), mul(strip, -1)), 4)
        if slt(0, count)
          taken.1: <4 x i1> = slt(broadcast.<4 x i64>(0), shuffle.<4 x i64>(load.<8 x i64>(&%items[strip][0], and(shuffle.<8 x i1>(ult(iota.<2 x i8>(), broadcast.<2 x i8>(1:i8)), 0, 1, 0, 1, 0, 1, 0, 1), shuffle.<8 x i1>(ult(iota.<4 x i8>(), broadcast.<4 x i8>(trunc.i8(count))), 0, 0, 1, 1, 2, 2, 3, 3))) {align=8}, 0, 2, 4, 6))
          active.1: <4 x i1> = and(ult(iota.<4 x i8>(), broadcast.<4 x i8>(trunc.i8(count))), taken.1)
          least.2: <4 x i64> = select(active.1, smin(least.2, broadcast.<4 x i64>(0)), least.2)
          least.2: <4 x i64> = select(active.1, smin(least.2, mul(add(shuffle.<4 x i64>(load.<8 x i64>(&%items[strip][0], and(shuffle.<8 x i1>(ult(iota.<2 x i8>(), broadcast.<2 x i8>(1:i8)), 0, 1, 0, 1, 0, 1, 0, 1), shuffle.<8 x i1>(ult(iota.<4 x i8>(), broadcast.<4 x i8>(trunc.i8(count))), 0, 0, 1, 1, 2, 2, 3, 3))) {align=8}, 0, 2, 4, 6), broadcast.<4 x i64>(-1)), broadcast.<4 x i64>(4))), least.2)
          most.2: <4 x i64> = select(active.1, smax(most.2, broadcast.<4 x i64>(3)), most.2)
          most.2: <4 x i64> = select(active.1, smax(most.2, add(mul(add(shuffle.<4 x i64>(load.<8 x i64>(&%items[strip][0], and(shuffle.<8 x i1>(ult(iota.<2 x i8>(), broadcast.<2 x i8>(1:i8)), 0, 1, 0, 1, 0, 1, 0, 1), shuffle.<8 x i1>(ult(iota.<4 x i8>(), broadcast.<4 x i8>(trunc.i8(count))), 0, 0, 1, 1, 2, 2, 3, 3))) {align=8}, 0, 2, 4, 6), broadcast.<4 x i64>(-1)), broadcast.<4 x i64>(4)), broadcast.<4 x i64>(3))), most.2)
          least.2: <4 x i64> = select(active.1, smin(least.2, broadcast.<4 x i64>(0)), least.2)
          least.2: <4 x i64> = select(active.1, smin(least.2, mul(add(shuffle.<4 x i64>(load.<8 x i64>(&%items[strip][0], and(shuffle.<8 x i1>(ult(iota.<2 x i8>(), broadcast.<2 x i8>(1:i8)), 0, 1, 0, 1, 0, 1, 0, 1), shuffle.<8 x i1>(ult(iota.<4 x i8>(), broadcast.<4 x i8>(trunc.i8(count))), 0, 0, 1, 1, 2, 2, 3, 3))) {align=8}, 0, 2, 4, 6), broadcast.<4 x i64>(-1)), broadcast.<4 x i64>(4))), least.2)
          most.2: <4 x i64> = select(active.1, smax(most.2, broadcast.<4 x i64>(3)), most.2)
          most.2: <4 x i64> = select(active.1, smax(most.2, add(mul(add(shuffle.<4 x i64>(load.<8 x i64>(&%items[strip][0], and(shuffle.<8 x i1>(ult(iota.<2 x i8>(), broadcast.<2 x i8>(1:i8)), 0, 1, 0, 1, 0, 1, 0, 1), shuffle.<8 x i1>(ult(iota.<4 x i8>(), broadcast.<4 x i8>(trunc.i8(count))), 0, 0, 1, 1, 2, 2, 3, 3))) {align=8}, 0, 2, 4, 6), broadcast.<4 x i64>(-1)), broadcast.<4 x i64>(4)), broadcast.<4 x i64>(3))), most.2)
      for lane in 0 .. 4
        least.1: i64 = smin(least.1, extract(least.2, lane))
        most.1: i64 = smax(most.1, extract(most.2, lane))
    store ptradd.ptr(parts, mul(part, 16)) {align=8} = least.1
    store ptradd.ptr(parts, add(mul(part, 16), 8)) {align=8} = most.1
  for part in 0 .. parts.1 {final}
    least: i64 = smin(least, load.i64(ptradd.ptr(parts, mul(part, 16))) {align=8})
    most: i64 = smax(most, load.i64(ptradd.ptr(parts, add(mul(part, 16), 8))) {align=8})
  require that the arrays lie within the address space: and(sge(sext.i128(least), -72057594037927936:i128), sle(sext.i128(most), 72057594037927936:i128))
  let $0 = smax(add(add(mul(trunc.i64(select(sge(n, 1), 0:i128, 1125899906842624:i128)), -1), trunc.i64(select(sge(n, 1), sext.i128(add(n, -1)), -1125899906842624:i128))), 1), 0)
  require that the rows of `items` exist: readable.i1(ptradd.ptr(items, add(mul(trunc.i64(select(sge(n, 1), 0:i128, 1125899906842624:i128)), 16), 8)), select(sgt($0, 0), add(mul($0, 16), -8), 0))
  require that the rows of `items` overlap nothing that is written: disjoint.i1(ptradd.ptr(items, add(mul(trunc.i64(select(sge(n, 1), 0:i128, 1125899906842624:i128)), 16), 8)), smax(add(add(mul(trunc.i64(select(sge(n, 1), 0:i128, 1125899906842624:i128)), -1), trunc.i64(select(sge(n, 1), sext.i128(add(n, -1)), -1125899906842624:i128))), 1), 0), 16, least, add(most, 1), 1, 0, 0)
body:
  task.1: index = parallel {count=smax(n, 0), cycles=fmul(uitofp.double(mul(smax(n, 0), 20)), 1.5238094200456749:double)}
    i.1: index = task.1
    if slt(0, load.i64(&%items[i.1][0]) {align=8, tag=!26 of !25+0, invariant})
      let $0 = load.i64(&%items[i.1][0]) {align=8, tag=!26 of !25+0, invariant}
      for k in 0 .. add($0, mul(floormod(smax($0, 0), 8), -1)) {step=8, final}
        store &%items.1[i.1][k] {align=4} = fdiv(load.<8 x float>(&%items.1[i.1][k]) {align=4}, broadcast.<8 x float>(3.0:float))
      let $0 = load.i64(&%items[i.1][0]) {align=8, tag=!26 of !25+0, invariant}
      strip.1: index = add($0, mul(floormod(smax($0, 0), 8), -1))
      count.1: index = smin(add(load.i64(&%items[i.1][0]) {align=8, tag=!26 of !25+0, invariant}, mul(strip.1, -1)), 8)
      if slt(0, count.1)
        store &%items.1[i.1][strip.1] {align=4, mask=ult(iota.<8 x i8>(), broadcast.<8 x i8>(trunc.i8(count.1)))} = fdiv(load.<8 x float>(&%items.1[i.1][strip.1], ult(iota.<8 x i8>(), broadcast.<8 x i8>(trunc.i8(count.1)))) {align=4}, broadcast.<8 x float>(3.0:float))

; after coarsen
define internal i64 @loop.0.prepare(ptr %pglc.given, ptr %pglc.values, ptr %pglc.footprint) optsize "min-legal-vector-width"="0" "no-trapping-math"="true" "probe-stack"="inline-asm" "stack-protector-buffer-size"="8" "target-cpu"="x86-64-v3" "target-features"="+avx,+avx2,+bmi,+bmi2,+cmov,+crc32,+cx16,+cx8,+f16c,+fma,+fxsr,+lzcnt,+mmx,+movbe,+popcnt,+sahf,+sse,+sse2,+sse3,+sse4.1,+sse4.2,+ssse3,+x87,+xsave" nounwind uwtable {
pglc.start:
  %i.0 = load i64, ptr %pglc.given
  store i64 %i.0, ptr %pglc.values
  %pglc.0 = getelementptr i8, ptr %pglc.given, i64 8
  %n = load i64, ptr %pglc.0
  %pglc.1 = getelementptr i8, ptr %pglc.values, i64 8
  store i64 %n, ptr %pglc.1
  %pglc.2 = getelementptr i8, ptr %pglc.given, i64 16
  %items = load ptr, ptr %pglc.2
  %pglc.3 = getelementptr i8, ptr %pglc.values, i64 16
  store ptr %items, ptr %pglc.3
  %pglc.4 = icmp slt i64 %i.0, %n
  %pglc.5 = sub i64 %n, %i.0
  %pglc.6 = sub i64 %pglc.5, 1
  %pglc.7 = udiv i64 %pglc.6, 1
  %pglc.8 = add i64 %pglc.7, 1
  %pglc.9 = select i1 %pglc.4, i64 %pglc.8, i64 0
  %pglc.10 = icmp slt i64 %pglc.9, 0
  %pglc.11 = select i1 %pglc.10, i64 9223372036854775807, i64 %pglc.9
  ret i64 %pglc.11
pglc.fail:
  ret i64 0
}
define internal i64 @loop.0.inspect(ptr %pglc.values, ptr %pglc.footprint, ptr %pglc.state, i64 %pglc.count, i64 %pglc.slack, i64 %pglc.thorough) optsize "min-legal-vector-width"="0" "no-trapping-math"="true" "probe-stack"="inline-asm" "stack-protector-buffer-size"="8" "target-cpu"="x86-64-v3" "target-features"="+avx,+avx2,+bmi,+bmi2,+cmov,+crc32,+cx16,+cx8,+f16c,+fma,+fxsr,+lzcnt,+mmx,+movbe,+popcnt,+sahf,+sse,+sse2,+sse3,+sse4.1,+sse4.2,+ssse3,+x87,+xsave" nounwind uwtable {
pglc.start:
  %pglc.0 = alloca i64
  store i64 67108864, ptr %pglc.0
  %pglc.ranges = alloca [72 x i8], align 8
  store [72 x i8] zeroinitializer, ptr %pglc.ranges
  %pglc.1 = getelementptr i8, ptr %pglc.values, i64 8
  %n = load i64, ptr %pglc.1
  %pglc.2 = getelementptr i8, ptr %pglc.values, i64 16
  %items = load ptr, ptr %pglc.2
  %pglc.is_thorough = icmp ne i64 %pglc.thorough, 0
  %pglc.3 = load i64, ptr %pglc.state
  br label %pglc.loop
pglc.loop:
  %i.0 = phi i64 [ %pglc.3, %pglc.start ], [ %pglc.4, %pglc.again ]
  %pglc.done = phi i64 [ 0, %pglc.start ], [ %pglc.later, %pglc.again ]
  %pglc.first0 = phi i1 [ true, %pglc.start ], [ %pglc.steps, %pglc.again ]
  br label %iteration.entry
iteration.entry:
  %cmp = icmp slt i64 %i.0, %n
  br label %iteration.entry.end
iteration.entry.end:
  br i1 %cmp, label %for.cond1.preheader, label %pglc.exit
for.cond1.preheader:
  %arrayidx = getelementptr %struct.item, ptr %items, i64 %i.0
  %pglc.5 = ptrtoint ptr %arrayidx to i64
  call void @pglc_note(ptr %pglc.footprint, ptr %pglc.ranges, i64 %pglc.5, i64 8, i64 %pglc.slack, i32 2)
  %i = load i64, ptr %arrayidx, align 8
  %cmp21 = icmp sgt i64 %i, 0
  br label %for.cond1.preheader.end
for.cond1.preheader.end:
  br i1 %cmp21, label %for.body4.lr.ph, label %for.cond1.preheader.for.cond.cleanup3_crit_edge
for.body4.lr.ph:
  %values = getelementptr i8, ptr %arrayidx, i64 8
  %pglc.6 = ptrtoint ptr %values to i64
  %pglc.7 = getelementptr i8, ptr %pglc.ranges, i64 24
  call void @pglc_note(ptr %pglc.footprint, ptr %pglc.7, i64 %pglc.6, i64 8, i64 %pglc.slack, i32 2)
  %i1 = load ptr, ptr %values, align 8
  br label %for.body4.lr.ph.end
for.body4.lr.ph.end:
  br label %for.body4
for.body4:
  %k.02 = phi i64 [ 0, %for.body4.lr.ph.end ], [ %pglc.8, %for.body4.for.body4_crit_edge.end ]
  %pglc.first3 = phi i1 [ true, %for.body4.lr.ph.end ], [ %pglc.first3.again, %for.body4.for.body4_crit_edge.end ]
  %arrayidx.6 = getelementptr float, ptr %i1, i64 %k.02
  %inc = add i64 %k.02, 1
  %exitcond.not = icmp eq i64 %inc, %i
  %pglc.9 = ptrtoint ptr %arrayidx.6 to i64
  %pglc.10 = add i64 0, 4
  %pglc.11 = select i1 %pglc.first3, i64 %pglc.slack, i64 9223372036854775807
  %pglc.12 = getelementptr i8, ptr %pglc.ranges, i64 48
  call void @pglc_note(ptr %pglc.footprint, ptr %pglc.12, i64 %pglc.9, i64 %pglc.10, i64 %pglc.11, i32 3)
  br label %for.body4.end
for.body4.end:
  br i1 %exitcond.not, label %for.cond.cleanup3.loopexit, label %for.body4.for.body4_crit_edge
for.cond.cleanup3.loopexit:
  br label %for.cond.cleanup3.loopexit.end
for.cond.cleanup3.loopexit.end:
  br label %for.cond.cleanup3
for.body4.for.body4_crit_edge:
  %pglc.13 = load i64, ptr %pglc.0
  %pglc.14 = sub i64 %pglc.13, 1
  store i64 %pglc.14, ptr %pglc.0
  %pglc.15 = icmp sgt i64 %pglc.14, 0
  br i1 %pglc.15, label %pglc.16, label %pglc.fail, !prof !{!"branch_weights", i32 2000, i32 1}
pglc.16:
  br i1 %pglc.first3, label %pglc.17, label %pglc.fail, !prof !{!"branch_weights", i32 2000, i32 1}
pglc.17:
  %pglc.first3.again = and i1 %pglc.is_thorough, false
  %pglc.18 = icmp ne i64 %inc, %i
  %pglc.19 = sub i64 %i, %inc
  %pglc.20 = udiv i64 %pglc.19, 1
  %pglc.21 = select i1 %pglc.18, i64 %pglc.20, i64 0
  %pglc.22 = select i1 %pglc.first3.again, i64 1, i64 %pglc.21
  %pglc.24 = sub i64 %inc, %k.02
  %pglc.25 = sext i64 %pglc.24 to i128
  %pglc.26 = zext i64 %pglc.22 to i128
  %pglc.27 = mul i128 %pglc.25, %pglc.26
  %pglc.28 = sext i64 %k.02 to i128
  %pglc.29 = add i128 %pglc.27, %pglc.28
  %pglc.8 = trunc i128 %pglc.29 to i64
  br label %for.body4.for.body4_crit_edge.end
for.body4.for.body4_crit_edge.end:
  br label %for.body4
for.cond1.preheader.for.cond.cleanup3_crit_edge:
  br label %for.cond1.preheader.for.cond.cleanup3_crit_edge.end
for.cond1.preheader.for.cond.cleanup3_crit_edge.end:
  br label %for.cond.cleanup3
for.cond.cleanup3:
  %inc8 = add i64 %i.0, 1
  br label %for.cond.cleanup3.end
for.cond.cleanup3.end:
  br label %pglc.next
pglc.next:
  %pglc.30 = add i64 %pglc.done, 1
  %pglc.31 = icmp eq i64 %pglc.30, %pglc.count
  br i1 %pglc.31, label %pglc.all, label %pglc.more
pglc.more:
  %pglc.steps = or i1 %pglc.is_thorough, true
  %pglc.32 = sub i64 %pglc.count, 1
  %pglc.later = select i1 %pglc.steps, i64 %pglc.30, i64 %pglc.32
  %pglc.33 = sub i64 %pglc.later, %pglc.done
  %pglc.4 = freeze i64 %inc8
  br label %pglc.again
pglc.again:
  br label %pglc.loop
pglc.all:
  store i64 %inc8, ptr %pglc.state
  br label %pglc.finish
pglc.exit:
  br i1 %pglc.first0, label %pglc.finish, label %pglc.fail, !prof !{!"branch_weights", i32 2000, i32 1}
pglc.finish:
  %pglc.35 = phi i64 [ %pglc.count, %pglc.all ], [ %pglc.done, %pglc.exit ]
  call void @pglc_end_notes(ptr %pglc.footprint, ptr %pglc.ranges, i64 3)
  ret i64 %pglc.35
pglc.fail:
  ret i64 -1
}
define internal i32 @loop.0.execute0(ptr %pglc.values, ptr %pglc.chunk) "min-legal-vector-width"="0" "no-trapping-math"="true" "probe-stack"="inline-asm" "stack-protector-buffer-size"="8" "target-cpu"="x86-64-v3" "target-features"="+avx,+avx2,+bmi,+bmi2,+cmov,+crc32,+cx16,+cx8,+f16c,+fma,+fxsr,+lzcnt,+mmx,+movbe,+popcnt,+sahf,+sse,+sse2,+sse3,+sse4.1,+sse4.2,+ssse3,+x87,+xsave" nounwind uwtable {
pglc.start:
  %pglc.7 = alloca i64
  store i64 0, ptr %pglc.7
  %pglc.8 = alloca i64
  store i64 0, ptr %pglc.8
  %pglc.0 = getelementptr i8, ptr %pglc.values, i64 8
  %n = load i64, ptr %pglc.0
  %pglc.1 = getelementptr i8, ptr %pglc.values, i64 16
  %items = load ptr, ptr %pglc.1
  %pglc.2 = getelementptr i8, ptr %pglc.chunk, i64 88
  %pglc.3 = load i64, ptr %pglc.2
  %pglc.4 = load i64, ptr %pglc.chunk
  %pglc.5 = getelementptr i8, ptr %pglc.chunk, i64 80
  %pglc.6 = load i64, ptr %pglc.5
  %pglc.is_trusted = icmp ne i64 %pglc.6, 0
  br label %pglc.loop
pglc.loop:
  %i.0 = phi i64 [ %pglc.3, %pglc.start ], [ %inc8, %pglc.again ]
  %pglc.9 = phi i64 [ 0, %pglc.start ], [ %pglc.later, %pglc.again ]
  %pglc.is_later = icmp ne i64 %pglc.9, 0
  %pglc.is_repeat = or i1 %pglc.is_later, %pglc.is_trusted
  br label %iteration.entry
iteration.entry:
  %cmp = icmp slt i64 %i.0, %n
  br label %iteration.entry.end
iteration.entry.end:
  br i1 %cmp, label %for.cond1.preheader, label %pglc.fail
for.cond1.preheader:
  %arrayidx = getelementptr inbounds nuw %struct.item, ptr %items, i64 %i.0
  %i = load i64, ptr %arrayidx, align 8
  %cmp21 = icmp sgt i64 %i, 0
  br label %for.cond1.preheader.end
for.cond1.preheader.end:
  br i1 %cmp21, label %for.body4.lr.ph, label %for.cond1.preheader.for.cond.cleanup3_crit_edge
for.body4.lr.ph:
  %values = getelementptr inbounds nuw i8, ptr %arrayidx, i64 8
  %i1 = load ptr, ptr %values, align 8
  %pglc.10 = add i64 0, 1
  %pglc.11 = icmp ne i64 %pglc.10, %i
  %pglc.12 = sub i64 %i, %pglc.10
  %pglc.13 = udiv i64 %pglc.12, 1
  %pglc.14 = select i1 %pglc.11, i64 %pglc.13, i64 0
  %pglc.15 = mul i64 %pglc.14, 4
  %pglc.16 = getelementptr float, ptr %i1, i64 0
  %pglc.17 = ptrtoint ptr %pglc.16 to i64
  %pglc.18 = add i64 %pglc.15, 4
  %pglc.19 = load i64, ptr %pglc.7
  %pglc.20 = sub i64 %pglc.17, %pglc.19
  %pglc.21 = load i64, ptr %pglc.8
  %pglc.22 = icmp ult i64 %pglc.20, %pglc.21
  %pglc.23 = sub i64 %pglc.21, %pglc.20
  %pglc.24 = icmp ule i64 %pglc.18, %pglc.23
  %pglc.25 = and i1 %pglc.22, %pglc.24
  br i1 %pglc.25, label %pglc.27, label %pglc.26, !prof !{!"branch_weights", i32 2000, i32 1}
pglc.26:
  %pglc.28 = call { i64, i64 } @pglc_find_window(ptr %pglc.chunk, i64 %pglc.17, i64 %pglc.18)
  %pglc.29 = extractvalue { i64, i64 } %pglc.28, 0
  %pglc.30 = extractvalue { i64, i64 } %pglc.28, 1
  %pglc.31 = icmp ne i64 %pglc.30, 0
  br i1 %pglc.31, label %pglc.32, label %pglc.fail, !prof !{!"branch_weights", i32 2000, i32 1}
pglc.32:
  %pglc.33 = sub i64 %pglc.30, %pglc.29
  store i64 %pglc.29, ptr %pglc.7
  store i64 %pglc.33, ptr %pglc.8
  br label %pglc.27
pglc.27:
  %pglc.34 = add i64 0, 1
  %pglc.35 = icmp ne i64 %pglc.34, %i
  %pglc.36 = sub i64 %i, %pglc.34
  %pglc.37 = udiv i64 %pglc.36, 1
  %pglc.38 = select i1 %pglc.35, i64 %pglc.37, i64 0
  %pglc.39 = mul i64 %pglc.38, 4
  %pglc.40 = getelementptr float, ptr %i1, i64 0
  %pglc.41 = ptrtoint ptr %pglc.40 to i64
  %pglc.42 = add i64 %pglc.39, 4
  %pglc.43 = inttoptr i64 %pglc.41 to ptr
  %pglc.44 = call i32 @pglc_save(ptr %pglc.chunk, ptr %pglc.43, i64 %pglc.42)
  %pglc.45 = icmp ne i32 %pglc.44, 0
  br i1 %pglc.45, label %pglc.46, label %pglc.fail, !prof !{!"branch_weights", i32 2000, i32 1}
pglc.46:
  br label %for.body4.lr.ph.end
for.body4.lr.ph.end:
  br label %for.body4
for.body4:
  %k.02 = phi i64 [ 0, %for.body4.lr.ph.end ], [ %inc, %for.body4.for.body4_crit_edge.end ]
  %arrayidx.6 = getelementptr inbounds nuw float, ptr %i1, i64 %k.02
  %i2 = load float, ptr %arrayidx.6, align 4
  %div = fdiv float %i2, 3.000000e+00
  store float %div, ptr %arrayidx.6, align 4
  %inc = add nuw nsw i64 %k.02, 1
  %exitcond.not = icmp eq i64 %inc, %i
  br label %for.body4.end
for.body4.end:
  br i1 %exitcond.not, label %for.cond.cleanup3.loopexit, label %for.body4.for.body4_crit_edge
for.cond.cleanup3.loopexit:
  br label %for.cond.cleanup3.loopexit.end
for.cond.cleanup3.loopexit.end:
  br label %for.cond.cleanup3
for.body4.for.body4_crit_edge:
  br label %for.body4.for.body4_crit_edge.end
for.body4.for.body4_crit_edge.end:
  br label %for.body4
for.cond1.preheader.for.cond.cleanup3_crit_edge:
  br label %for.cond1.preheader.for.cond.cleanup3_crit_edge.end
for.cond1.preheader.for.cond.cleanup3_crit_edge.end:
  br label %for.cond.cleanup3
for.cond.cleanup3:
  %inc8 = add nuw nsw i64 %i.0, 1
  br label %for.cond.cleanup3.end
for.cond.cleanup3.end:
  br label %pglc.next
pglc.next:
  %pglc.later = add i64 %pglc.9, 1
  br label %pglc.again
pglc.again:
  %pglc.47 = icmp eq i64 %pglc.later, %pglc.4
  br i1 %pglc.47, label %pglc.finish, label %pglc.loop
pglc.finish:
  %pglc.48 = getelementptr i8, ptr %pglc.chunk, i64 88
  store i64 %inc8, ptr %pglc.48
  ret i32 1
pglc.fail:
  ret i32 0
}
define internal void @loop.0.commit(ptr %pglc.values, ptr %pglc.chunk) "min-legal-vector-width"="0" "no-trapping-math"="true" "probe-stack"="inline-asm" "stack-protector-buffer-size"="8" "target-cpu"="x86-64-v3" "target-features"="+avx,+avx2,+bmi,+bmi2,+cmov,+crc32,+cx16,+cx8,+f16c,+fma,+fxsr,+lzcnt,+mmx,+movbe,+popcnt,+sahf,+sse,+sse2,+sse3,+sse4.1,+sse4.2,+ssse3,+x87,+xsave" nounwind uwtable {
pglc.start:
  %pglc.2 = alloca ptr
  %pglc.0 = getelementptr i8, ptr %pglc.values, i64 8
  %n = load i64, ptr %pglc.0
  %pglc.1 = getelementptr i8, ptr %pglc.values, i64 16
  %items = load ptr, ptr %pglc.1
  %pglc.3 = getelementptr i8, ptr %pglc.chunk, i64 48
  %pglc.4 = load ptr, ptr %pglc.3
  %pglc.5 = getelementptr i8, ptr %pglc.chunk, i64 64
  %pglc.6 = load ptr, ptr %pglc.5
  store ptr %pglc.6, ptr %pglc.2
  br label %pglc.loop
pglc.loop:
  %pglc.7 = load ptr, ptr %pglc.2
  %pglc.8 = icmp eq ptr %pglc.7, %pglc.4
  br i1 %pglc.8, label %pglc.finish, label %pglc.event
pglc.event:
  %pglc.9 = load i64, ptr %pglc.7
  switch i64 %pglc.9, label %pglc.fail [  ]
pglc.finish:
  %pglc.10 = getelementptr i8, ptr %pglc.chunk, i64 88
  %pglc.11 = load i64, ptr %pglc.10
  store i64 %pglc.11, ptr %pglc.values
  ret void
pglc.fail:
  unreachable
}
*/
