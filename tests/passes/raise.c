// Blocks and phis become statements and variables.
void f(long n, float *a) {
    for (long i = 0; i < n; i++)
        if (a[i] < 0) a[i] = 0;
}

/* LISTINGS
; after canonicalise
define dso_local void @f(i64 noundef %n, ptr noundef %a) local_unnamed_addr {
entry:
  br label %for.cond

for.cond:                                         ; preds = %for.inc, %entry
  %i.0 = phi i64 [ 0, %entry ], [ %inc, %for.inc ]
  %cmp = icmp slt i64 %i.0, %n
  br i1 %cmp, label %for.body, label %for.cond.cleanup

for.cond.cleanup:                                 ; preds = %for.cond
  ret void

for.body:                                         ; preds = %for.cond
  %arrayidx = getelementptr inbounds nuw float, ptr %a, i64 %i.0
  %i = load float, ptr %arrayidx, align 4
  %cmp1 = fcmp olt float %i, 0.000000e+00
  br i1 %cmp1, label %if.then, label %for.inc

if.then:                                          ; preds = %for.body
  store float 0.000000e+00, ptr %arrayidx, align 4
  br label %for.inc

for.inc:                                          ; preds = %if.then, %for.body
  %inc = add nuw nsw i64 %i.0, 1
  br label %for.cond
}
; after raise
region at raise.c:3:5 in f
  parameter n: i64
  parameter a: ptr {roots=['%a']}
body:
  i: i64 = 0
  loop {location=raise.c:3:5}
  while slt(i, n)
    i.1: float = load.float(ptradd.ptr(a, mul(i, 4))) {align=4, tag=!22}
    if folt(i.1, 0.0:float)
      store ptradd.ptr(a, mul(i, 4)) {align=4, tag=!22} = 0.0:float
    i: i64 = add(i, 1) {promise=nsw|nuw}

*/
