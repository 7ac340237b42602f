// Variables become SSA values, and the helper is inlined into the loop.
static int twice(int x) { return x + x; }
void f(long n, int *a) {
    for (long i = 0; i < n; i++) a[i] = twice(a[i]);
}

/* LISTINGS
; after canonicalise
define dso_local void @f(i64 noundef %n, ptr noundef %a) local_unnamed_addr {
entry:
  br label %for.cond

for.cond:                                         ; preds = %for.body, %entry
  %i.0 = phi i64 [ 0, %entry ], [ %inc, %for.body ]
  %cmp = icmp slt i64 %i.0, %n
  br i1 %cmp, label %for.body, label %for.cond.cleanup

for.cond.cleanup:                                 ; preds = %for.cond
  ret void

for.body:                                         ; preds = %for.cond
  %arrayidx = getelementptr inbounds nuw i32, ptr %a, i64 %i.0
  %i = load i32, ptr %arrayidx, align 4
  %add.i = shl nsw i32 %i, 1
  store i32 %add.i, ptr %arrayidx, align 4
  %inc = add nuw nsw i64 %i.0, 1
  br label %for.cond
}
define internal fastcc range(i32 -2147483648, 2147483647) i32 @twice(i32 noundef %x) unnamed_addr {
entry:
  %add = shl nsw i32 %x, 1
  ret i32 %add
}
*/
