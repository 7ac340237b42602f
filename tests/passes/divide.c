// The two halves are checked to be apart, and the first becomes a task.
static void halve(float *a, long n) {
    if (n < 2) { *a /= 2; return; }
    halve(a, n / 2);
    halve(a + n / 2, n - n / 2);
}
void f(float *a, long n) { halve(a, n); }

/* LISTINGS
; after divide
define internal void @loop.0.checked(ptr %pglc.recursion, i64 %pglc.depth, i64 %pglc.task, ptr %a, i64 %n) "min-legal-vector-width"="0" "no-trapping-math"="true" "probe-stack"="inline-asm" "stack-protector-buffer-size"="8" "target-cpu"="x86-64-v3" "target-features"="+avx,+avx2,+bmi,+bmi2,+cmov,+crc32,+cx16,+cx8,+f16c,+fma,+fxsr,+lzcnt,+mmx,+movbe,+popcnt,+sahf,+sse,+sse2,+sse3,+sse4.1,+sse4.2,+ssse3,+x87,+xsave" nounwind uwtable {
pglc.start:
  %pglc.3 = alloca [3 x i64]
  %pglc.4 = alloca i64
  store i64 0, ptr %pglc.4
  %pglc.5 = alloca [2 x i64]
  %pglc.0 = load i64, ptr %pglc.recursion
  %pglc.1 = getelementptr i8, ptr %pglc.recursion, i64 8
  %pglc.2 = load i64, ptr %pglc.1
  %pglc.6 = icmp ult i64 %n, 1099511627776
  %pglc.7 = select i1 %pglc.6, i64 %n, i64 0
  %pglc.8 = ptrtoint ptr %a to i64
  %pglc.9 = add i64 %pglc.8, 0
  %pglc.10 = mul i64 %pglc.7, 4
  %pglc.11 = add i64 %pglc.depth, 1
  %pglc.12 = icmp ult i64 %pglc.depth, 256
  br i1 %pglc.12, label %pglc.13, label %pglc.fail, !prof !{!"branch_weights", i32 2000, i32 1}
pglc.13:
  br label %entry
entry:
  %cmp = icmp slt i64 %n, 2
  br label %entry.end
entry.end:
  br i1 %cmp, label %if.then, label %if.end
if.then:
  %pglc.14 = ptrtoint ptr %a to i64
  %pglc.15 = icmp ule i64 4, %pglc.10
  %pglc.16 = sub i64 %pglc.10, 4
  %pglc.17 = add i64 %pglc.16, 1
  %pglc.18 = select i1 %pglc.15, i64 %pglc.17, i64 0
  %pglc.19 = sub i64 %pglc.14, %pglc.9
  %pglc.20 = icmp ult i64 %pglc.19, %pglc.18
  br i1 %pglc.20, label %pglc.21, label %pglc.fail, !prof !{!"branch_weights", i32 2000, i32 1}
pglc.21:
  %i = load float, ptr %a, align 4
  %div = fmul float %i, 5.000000e-01
  store float %div, ptr %a, align 4
  br label %if.then.end
if.then.end:
  br label %return
if.end:
  %div11 = lshr i64 %n, 1
  %pglc.22 = icmp ult i64 %div11, 1099511627776
  %pglc.23 = select i1 %pglc.22, i64 %div11, i64 0
  %pglc.24 = ptrtoint ptr %a to i64
  %pglc.25 = add i64 %pglc.24, 0
  %pglc.26 = mul i64 %pglc.23, 4
  %pglc.27 = icmp eq i64 %pglc.26, 0
  %pglc.28 = icmp ule i64 %pglc.26, %pglc.10
  %pglc.29 = sub i64 %pglc.10, %pglc.26
  %pglc.30 = add i64 %pglc.29, 1
  %pglc.31 = select i1 %pglc.28, i64 %pglc.30, i64 0
  %pglc.32 = sub i64 %pglc.25, %pglc.9
  %pglc.33 = icmp ult i64 %pglc.32, %pglc.31
  %pglc.34 = or i1 %pglc.27, %pglc.33
  br i1 %pglc.34, label %pglc.35, label %pglc.fail, !prof !{!"branch_weights", i32 2000, i32 1}
pglc.35:
  %pglc.36 = icmp ult i64 %div11, 1099511627776
  %pglc.37 = select i1 %pglc.36, i64 %div11, i64 0
  %pglc.38 = getelementptr i8, ptr %pglc.recursion, i64 72
  %pglc.39 = load i64, ptr %pglc.38
  %pglc.40 = icmp slt i64 %pglc.37, %pglc.39
  br i1 %pglc.40, label %pglc.42, label %pglc.41, !prof !{!"branch_weights", i32 2000, i32 1}
pglc.41:
  store ptr %a, ptr %pglc.3
  %pglc.43 = getelementptr i8, ptr %pglc.3, i64 8
  store i64 %div11, ptr %pglc.43
  store i64 %pglc.25, ptr %pglc.5
  %pglc.44 = getelementptr i8, ptr %pglc.5, i64 8
  store i64 %pglc.26, ptr %pglc.44
  %pglc.45 = call i64 @pglc_fork(ptr %pglc.recursion, ptr %pglc.3, i64 %pglc.11, i64 %pglc.task)
  store i64 %pglc.45, ptr %pglc.4
  br label %pglc.42
pglc.42:
  %pglc.48 = load i64, ptr %pglc.4
  %pglc.49 = icmp eq i64 %pglc.48, 0
  br i1 %pglc.49, label %pglc.46, label %pglc.47
pglc.46:
  call void @loop.0.checked(ptr %pglc.recursion, i64 %pglc.11, i64 %pglc.task, ptr %a, i64 %div11)
  %pglc.50 = getelementptr i8, ptr %pglc.recursion, i64 64
  %pglc.51 = load atomic i64, ptr %pglc.50 monotonic, align 8
  %pglc.52 = icmp eq i64 %pglc.51, 0
  br i1 %pglc.52, label %pglc.53, label %pglc.fail, !prof !{!"branch_weights", i32 2000, i32 1}
pglc.53:
  br label %pglc.47
pglc.47:
  %add.ptr = getelementptr inbounds nuw float, ptr %a, i64 %div11
  %sub = sub nsw i64 %n, %div11
  %pglc.54 = icmp ult i64 %sub, 1099511627776
  %pglc.55 = select i1 %pglc.54, i64 %sub, i64 0
  %pglc.56 = ptrtoint ptr %add.ptr to i64
  %pglc.57 = add i64 %pglc.56, 0
  %pglc.58 = mul i64 %pglc.55, 4
  %pglc.59 = icmp eq i64 %pglc.58, 0
  %pglc.60 = icmp ule i64 %pglc.58, %pglc.10
  %pglc.61 = sub i64 %pglc.10, %pglc.58
  %pglc.62 = add i64 %pglc.61, 1
  %pglc.63 = select i1 %pglc.60, i64 %pglc.62, i64 0
  %pglc.64 = sub i64 %pglc.57, %pglc.9
  %pglc.65 = icmp ult i64 %pglc.64, %pglc.63
  %pglc.66 = or i1 %pglc.59, %pglc.65
  br i1 %pglc.66, label %pglc.67, label %pglc.fail, !prof !{!"branch_weights", i32 2000, i32 1}
pglc.67:
  %pglc.68 = load i64, ptr %pglc.4
  %pglc.69 = icmp eq i64 %pglc.68, 0
  br i1 %pglc.69, label %pglc.71, label %pglc.70, !prof !{!"branch_weights", i32 2000, i32 1}
pglc.70:
  %pglc.72 = load i64, ptr %pglc.5
  %pglc.73 = getelementptr i8, ptr %pglc.5, i64 8
  %pglc.74 = load i64, ptr %pglc.73
  %pglc.75 = sub i64 %pglc.57, %pglc.72
  %pglc.76 = icmp uge i64 %pglc.75, %pglc.74
  %pglc.77 = sub i64 %pglc.72, %pglc.57
  %pglc.78 = icmp uge i64 %pglc.77, %pglc.58
  %pglc.79 = and i1 %pglc.76, %pglc.78
  %pglc.80 = and i1 true, %pglc.79
  br i1 %pglc.80, label %pglc.82, label %pglc.81, !prof !{!"branch_weights", i32 2000, i32 1}
pglc.81:
  %pglc.83 = load i64, ptr %pglc.4
  %pglc.84 = icmp eq i64 %pglc.83, 0
  br i1 %pglc.84, label %pglc.86, label %pglc.85, !prof !{!"branch_weights", i32 2000, i32 1}
pglc.85:
  call void @pglc_join(ptr %pglc.recursion, i64 %pglc.83)
  store i64 0, ptr %pglc.4
  %pglc.87 = getelementptr i8, ptr %pglc.recursion, i64 64
  %pglc.88 = load atomic i64, ptr %pglc.87 monotonic, align 8
  %pglc.89 = icmp eq i64 %pglc.88, 0
  br i1 %pglc.89, label %pglc.90, label %pglc.fail, !prof !{!"branch_weights", i32 2000, i32 1}
pglc.90:
  br label %pglc.86
pglc.86:
  br label %pglc.82
pglc.82:
  br label %pglc.71
pglc.71:
  call void @loop.0.checked(ptr %pglc.recursion, i64 %pglc.11, i64 %pglc.task, ptr %add.ptr, i64 %sub)
  %pglc.91 = load i64, ptr %pglc.4
  %pglc.92 = icmp eq i64 %pglc.91, 0
  br i1 %pglc.92, label %pglc.94, label %pglc.93, !prof !{!"branch_weights", i32 2000, i32 1}
pglc.93:
  call void @pglc_join(ptr %pglc.recursion, i64 %pglc.91)
  store i64 0, ptr %pglc.4
  %pglc.95 = getelementptr i8, ptr %pglc.recursion, i64 64
  %pglc.96 = load atomic i64, ptr %pglc.95 monotonic, align 8
  %pglc.97 = icmp eq i64 %pglc.96, 0
  br i1 %pglc.97, label %pglc.98, label %pglc.fail, !prof !{!"branch_weights", i32 2000, i32 1}
pglc.98:
  br label %pglc.94
pglc.94:
  %pglc.99 = getelementptr i8, ptr %pglc.recursion, i64 64
  %pglc.100 = load atomic i64, ptr %pglc.99 monotonic, align 8
  %pglc.101 = icmp eq i64 %pglc.100, 0
  br i1 %pglc.101, label %pglc.102, label %pglc.fail, !prof !{!"branch_weights", i32 2000, i32 1}
pglc.102:
  br label %if.end.end
if.end.end:
  br label %return
return:
  br label %return.end
return.end:
  ret void
pglc.fail:
  %pglc.103 = getelementptr i8, ptr %pglc.recursion, i64 64
  store atomic i64 1, ptr %pglc.103 monotonic, align 8
  %pglc.104 = load i64, ptr %pglc.4
  %pglc.105 = icmp eq i64 %pglc.104, 0
  br i1 %pglc.105, label %pglc.107, label %pglc.106, !prof !{!"branch_weights", i32 2000, i32 1}
pglc.106:
  call void @pglc_join(ptr %pglc.recursion, i64 %pglc.104)
  store i64 0, ptr %pglc.4
  br label %pglc.107
pglc.107:
  ret void
}
define internal void @loop.0.run(ptr %pglc.recursion, ptr %pglc.record, i64 %pglc.depth, i64 %pglc.task) "min-legal-vector-width"="0" "no-trapping-math"="true" "probe-stack"="inline-asm" "stack-protector-buffer-size"="8" "target-cpu"="x86-64-v3" "target-features"="+avx,+avx2,+bmi,+bmi2,+cmov,+crc32,+cx16,+cx8,+f16c,+fma,+fxsr,+lzcnt,+mmx,+movbe,+popcnt,+sahf,+sse,+sse2,+sse3,+sse4.1,+sse4.2,+ssse3,+x87,+xsave" nounwind uwtable {
pglc.start:
  %pglc.0 = load ptr, ptr %pglc.record
  %pglc.1 = getelementptr i8, ptr %pglc.record, i64 8
  %pglc.2 = load i64, ptr %pglc.1
  call void @loop.0.checked(ptr %pglc.recursion, i64 %pglc.depth, i64 %pglc.task, ptr %pglc.0, i64 %pglc.2)
  ret void
}
define internal i32 @loop.0.version(ptr %pglc.record, ptr %pglc.call) "min-legal-vector-width"="0" "no-trapping-math"="true" "probe-stack"="inline-asm" "stack-protector-buffer-size"="8" "target-cpu"="x86-64-v3" "target-features"="+avx,+avx2,+bmi,+bmi2,+cmov,+crc32,+cx16,+cx8,+f16c,+fma,+fxsr,+lzcnt,+mmx,+movbe,+popcnt,+sahf,+sse,+sse2,+sse3,+sse4.1,+sse4.2,+ssse3,+x87,+xsave" nounwind uwtable {
pglc.start:
  %pglc.recursion = alloca [11 x i64], align 8
  store [11 x i64] zeroinitializer, ptr %pglc.recursion
  %pglc.9 = alloca [3 x i64]
  %pglc.0 = load ptr, ptr %pglc.record
  %pglc.1 = getelementptr i8, ptr %pglc.record, i64 8
  %pglc.2 = load i64, ptr %pglc.1
  %pglc.3 = icmp ult i64 %pglc.2, 1099511627776
  %pglc.4 = select i1 %pglc.3, i64 %pglc.2, i64 0
  %pglc.5 = ptrtoint ptr %pglc.0 to i64
  %pglc.6 = add i64 %pglc.5, 0
  %pglc.7 = mul i64 %pglc.4, 4
  store i64 %pglc.6, ptr %pglc.recursion
  %pglc.8 = getelementptr i8, ptr %pglc.recursion, i64 8
  store i64 %pglc.7, ptr %pglc.8
  store ptr %pglc.0, ptr %pglc.9
  %pglc.10 = getelementptr i8, ptr %pglc.9, i64 8
  store i64 %pglc.2, ptr %pglc.10
  %pglc.11 = icmp ult i64 %pglc.2, 1099511627776
  %pglc.12 = select i1 %pglc.11, i64 %pglc.2, i64 0
  %pglc.13 = call i32 @pglc_divide(ptr %pglc.call, ptr %pglc.recursion, ptr @loop.0.run, ptr %pglc.9, i64 %pglc.12)
  %pglc.14 = getelementptr i8, ptr %pglc.9, i64 16
  %pglc.15 = load i64, ptr %pglc.14
  %pglc.16 = getelementptr i8, ptr %pglc.record, i64 16
  store i64 %pglc.15, ptr %pglc.16
  ret i32 %pglc.13
pglc.fail:
  ret i32 0
}
*/
