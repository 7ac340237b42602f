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
  %pglc.15 = add i64 0, 4
  %pglc.16 = icmp ule i64 %pglc.15, %pglc.10
  %pglc.17 = sub i64 %pglc.10, %pglc.15
  %pglc.18 = add i64 %pglc.17, 1
  %pglc.19 = select i1 %pglc.16, i64 %pglc.18, i64 0
  %pglc.20 = sub i64 %pglc.14, %pglc.9
  %pglc.21 = icmp ult i64 %pglc.20, %pglc.19
  %pglc.22 = icmp eq i64 %pglc.15, 0
  %pglc.23 = or i1 %pglc.21, %pglc.22
  br i1 %pglc.23, label %pglc.24, label %pglc.fail, !prof !{!"branch_weights", i32 2000, i32 1}
pglc.24:
  %i = load float, ptr %a, align 4
  %div = fmul float %i, 5.000000e-01
  store float %div, ptr %a, align 4
  br label %if.then.end
if.then.end:
  br label %return
if.end:
  %div11 = lshr i64 %n, 1
  %pglc.25 = icmp ult i64 %div11, 1099511627776
  %pglc.26 = select i1 %pglc.25, i64 %div11, i64 0
  %pglc.27 = ptrtoint ptr %a to i64
  %pglc.28 = add i64 %pglc.27, 0
  %pglc.29 = mul i64 %pglc.26, 4
  %pglc.30 = icmp eq i64 %pglc.29, 0
  %pglc.31 = icmp ule i64 %pglc.29, %pglc.10
  %pglc.32 = sub i64 %pglc.10, %pglc.29
  %pglc.33 = add i64 %pglc.32, 1
  %pglc.34 = select i1 %pglc.31, i64 %pglc.33, i64 0
  %pglc.35 = sub i64 %pglc.28, %pglc.9
  %pglc.36 = icmp ult i64 %pglc.35, %pglc.34
  %pglc.37 = or i1 %pglc.30, %pglc.36
  br i1 %pglc.37, label %pglc.38, label %pglc.fail, !prof !{!"branch_weights", i32 2000, i32 1}
pglc.38:
  %pglc.39 = icmp ult i64 %div11, 1099511627776
  %pglc.40 = select i1 %pglc.39, i64 %div11, i64 0
  %pglc.41 = getelementptr i8, ptr %pglc.recursion, i64 72
  %pglc.42 = load i64, ptr %pglc.41
  %pglc.43 = icmp slt i64 %pglc.40, %pglc.42
  br i1 %pglc.43, label %pglc.45, label %pglc.44, !prof !{!"branch_weights", i32 2000, i32 1}
pglc.44:
  store ptr %a, ptr %pglc.3
  %pglc.46 = getelementptr i8, ptr %pglc.3, i64 8
  store i64 %div11, ptr %pglc.46
  store i64 %pglc.28, ptr %pglc.5
  %pglc.47 = getelementptr i8, ptr %pglc.5, i64 8
  store i64 %pglc.29, ptr %pglc.47
  %pglc.48 = call i64 @pglc_fork(ptr %pglc.recursion, ptr %pglc.3, i64 %pglc.11, i64 %pglc.task)
  store i64 %pglc.48, ptr %pglc.4
  br label %pglc.45
pglc.45:
  %pglc.51 = load i64, ptr %pglc.4
  %pglc.52 = icmp eq i64 %pglc.51, 0
  br i1 %pglc.52, label %pglc.49, label %pglc.50
pglc.49:
  call void @loop.0.checked(ptr %pglc.recursion, i64 %pglc.11, i64 %pglc.task, ptr %a, i64 %div11)
  %pglc.53 = getelementptr i8, ptr %pglc.recursion, i64 64
  %pglc.54 = load atomic i64, ptr %pglc.53 monotonic, align 8
  %pglc.55 = icmp eq i64 %pglc.54, 0
  br i1 %pglc.55, label %pglc.56, label %pglc.fail, !prof !{!"branch_weights", i32 2000, i32 1}
pglc.56:
  br label %pglc.50
pglc.50:
  %add.ptr = getelementptr inbounds nuw float, ptr %a, i64 %div11
  %sub = sub nsw i64 %n, %div11
  %pglc.57 = icmp ult i64 %sub, 1099511627776
  %pglc.58 = select i1 %pglc.57, i64 %sub, i64 0
  %pglc.59 = ptrtoint ptr %add.ptr to i64
  %pglc.60 = add i64 %pglc.59, 0
  %pglc.61 = mul i64 %pglc.58, 4
  %pglc.62 = icmp eq i64 %pglc.61, 0
  %pglc.63 = icmp ule i64 %pglc.61, %pglc.10
  %pglc.64 = sub i64 %pglc.10, %pglc.61
  %pglc.65 = add i64 %pglc.64, 1
  %pglc.66 = select i1 %pglc.63, i64 %pglc.65, i64 0
  %pglc.67 = sub i64 %pglc.60, %pglc.9
  %pglc.68 = icmp ult i64 %pglc.67, %pglc.66
  %pglc.69 = or i1 %pglc.62, %pglc.68
  br i1 %pglc.69, label %pglc.70, label %pglc.fail, !prof !{!"branch_weights", i32 2000, i32 1}
pglc.70:
  %pglc.71 = load i64, ptr %pglc.4
  %pglc.72 = icmp eq i64 %pglc.71, 0
  br i1 %pglc.72, label %pglc.74, label %pglc.73, !prof !{!"branch_weights", i32 2000, i32 1}
pglc.73:
  %pglc.75 = load i64, ptr %pglc.5
  %pglc.76 = getelementptr i8, ptr %pglc.5, i64 8
  %pglc.77 = load i64, ptr %pglc.76
  %pglc.78 = sub i64 %pglc.60, %pglc.75
  %pglc.79 = icmp uge i64 %pglc.78, %pglc.77
  %pglc.80 = sub i64 %pglc.75, %pglc.60
  %pglc.81 = icmp uge i64 %pglc.80, %pglc.61
  %pglc.82 = and i1 %pglc.79, %pglc.81
  %pglc.83 = and i1 true, %pglc.82
  br i1 %pglc.83, label %pglc.85, label %pglc.84, !prof !{!"branch_weights", i32 2000, i32 1}
pglc.84:
  %pglc.86 = load i64, ptr %pglc.4
  %pglc.87 = icmp eq i64 %pglc.86, 0
  br i1 %pglc.87, label %pglc.89, label %pglc.88, !prof !{!"branch_weights", i32 2000, i32 1}
pglc.88:
  call void @pglc_join(ptr %pglc.recursion, i64 %pglc.86)
  store i64 0, ptr %pglc.4
  %pglc.90 = getelementptr i8, ptr %pglc.recursion, i64 64
  %pglc.91 = load atomic i64, ptr %pglc.90 monotonic, align 8
  %pglc.92 = icmp eq i64 %pglc.91, 0
  br i1 %pglc.92, label %pglc.93, label %pglc.fail, !prof !{!"branch_weights", i32 2000, i32 1}
pglc.93:
  br label %pglc.89
pglc.89:
  br label %pglc.85
pglc.85:
  br label %pglc.74
pglc.74:
  call void @loop.0.checked(ptr %pglc.recursion, i64 %pglc.11, i64 %pglc.task, ptr %add.ptr, i64 %sub)
  %pglc.94 = load i64, ptr %pglc.4
  %pglc.95 = icmp eq i64 %pglc.94, 0
  br i1 %pglc.95, label %pglc.97, label %pglc.96, !prof !{!"branch_weights", i32 2000, i32 1}
pglc.96:
  call void @pglc_join(ptr %pglc.recursion, i64 %pglc.94)
  store i64 0, ptr %pglc.4
  %pglc.98 = getelementptr i8, ptr %pglc.recursion, i64 64
  %pglc.99 = load atomic i64, ptr %pglc.98 monotonic, align 8
  %pglc.100 = icmp eq i64 %pglc.99, 0
  br i1 %pglc.100, label %pglc.101, label %pglc.fail, !prof !{!"branch_weights", i32 2000, i32 1}
pglc.101:
  br label %pglc.97
pglc.97:
  %pglc.102 = getelementptr i8, ptr %pglc.recursion, i64 64
  %pglc.103 = load atomic i64, ptr %pglc.102 monotonic, align 8
  %pglc.104 = icmp eq i64 %pglc.103, 0
  br i1 %pglc.104, label %pglc.105, label %pglc.fail, !prof !{!"branch_weights", i32 2000, i32 1}
pglc.105:
  br label %if.end.end
if.end.end:
  br label %return
return:
  br label %return.end
return.end:
  ret void
pglc.fail:
  %pglc.106 = getelementptr i8, ptr %pglc.recursion, i64 64
  store atomic i64 1, ptr %pglc.106 monotonic, align 8
  %pglc.107 = load i64, ptr %pglc.4
  %pglc.108 = icmp eq i64 %pglc.107, 0
  br i1 %pglc.108, label %pglc.110, label %pglc.109, !prof !{!"branch_weights", i32 2000, i32 1}
pglc.109:
  call void @pglc_join(ptr %pglc.recursion, i64 %pglc.107)
  store i64 0, ptr %pglc.4
  br label %pglc.110
pglc.110:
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
