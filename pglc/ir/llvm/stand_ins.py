"""Functions of the C and C++ libraries, spelled as code that a coarse loop can inline and analyse.

The runtime sets GENERATOR48 and HAS_PLAIN_HEAP only where the program really gets the library's own.
"""

from collections.abc import Container, Iterator

STOP, PRESENT = "@pglc.stop", "@pglc.present"
DRAW, DRAWN = "@pglc_draw", "@pglc_drawn"  # see runtime/coarse_draws.h
GENERATOR48, HAS_PLAIN_HEAP = "@pglc_generator48", "@pglc_has_plain_heap"
INPUT_READ, READ_AHEAD, READ_WHOLE = "@pglc_input_read", "@pglc_read_ahead", "@pglc.read_whole"
COPY_STRING, LONGEST_STRING = "@pglc.copy_string", 1024
NEW, DELETE = "@pglc_new", "@pglc_delete"

_SHARED = f"""
{DRAWN} = external hidden global i64, align 8
{GENERATOR48} = external hidden global ptr, align 8
declare hidden i32 {DRAW}(i64) nounwind willreturn memory(none)
declare hidden noalias ptr {NEW}(i64) nounwind willreturn allocsize(0) allockind("alloc,uninitialized") \
"alloc-family"="pglc" memory(inaccessiblemem: readwrite)
declare hidden void {DELETE}(ptr allocptr captures(none)) nounwind willreturn allockind("free") \
"alloc-family"="pglc" memory(argmem: readwrite, inaccessiblemem: readwrite)
define internal ptr {PRESENT}(ptr %given) alwaysinline {{
entry:
  %is_null = icmp eq ptr %given, null
  br i1 %is_null, label %stop, label %go
stop:
  call void {STOP}()
  unreachable
go:
  ret ptr %given
}}
define internal void {COPY_STRING}(ptr %to, ptr %from) alwaysinline {{
entry:
  br label %next
next:
  %at = phi i64 [ 0, %entry ], [ %further, %copy ]
  %is_full = icmp eq i64 %at, {LONGEST_STRING}
  br i1 %is_full, label %stop, label %copy
copy:
  %source = getelementptr i8, ptr %from, i64 %at
  %target = getelementptr i8, ptr %to, i64 %at
  %byte = load i8, ptr %source
  store i8 %byte, ptr %target
  %further = add nuw nsw i64 %at, 1
  %has_ended = icmp eq i8 %byte, 0
  br i1 %has_ended, label %end, label %next
stop:
  call void {STOP}()
  unreachable
end:
  ret void
}}
{INPUT_READ} = external hidden global i64, align 8
declare hidden ptr {READ_AHEAD}(i64, ptr, i32, ptr, ptr, i64) nounwind willreturn memory(none)
define internal ptr {READ_WHOLE}(ptr %record) alwaysinline {{
entry:
  %bytes = load i64, ptr %record
  %is_whole = icmp ne i64 %bytes, 0
  br i1 %is_whole, label %go, label %stop
stop:
  call void {STOP}()
  unreachable
go:
  %read = load i64, ptr {INPUT_READ}
  %more = add i64 %read, %bytes
  store i64 %more, ptr {INPUT_READ}
  ret ptr %record
}}
"""

_COUNTED = f"""%count = load i64, ptr {DRAWN}
  %more = add nsw i64 %count, 1
  store i64 %more, ptr {DRAWN}
  %i32 = call i32 {DRAW}(i64 %count)
  %i64 = zext i32 %i32 to i64"""

_LIBRARY = f"""%found = load ptr, ptr {GENERATOR48}
  %library = call ptr {PRESENT}(ptr %found)"""

# POSIX gives the method. The offsets are those of glibc's struct drand48_data.
_STEP48 = f"""{_LIBRARY}
  %at_addend = getelementptr i8, ptr %library, i64 12
  %at_factor = getelementptr i8, ptr %library, i64 16
  %short = load i16, ptr %at_addend, align 2
  %long = load i64, ptr %at_factor, align 8
  %addend = zext i16 %short to i48
  %factor = trunc i64 %long to i48
  %old = load i48, ptr STATE, align 2
  %product = mul i48 %old, %factor
  %new = add i48 %product, %addend
  store i48 %new, ptr STATE, align 2"""
_RESULTS48 = {
    "de": "%whole = uitofp i48 %new to double\n  %double = fmul double %whole, 0x3CF0000000000000",
    "ln": "%high = lshr i48 %new, 17\n  %i64 = zext i48 %high to i64",
    "mj": "%high = ashr i48 %new, 16\n  %i64 = sext i48 %high to i64",
}


def _rand_r() -> str:
    """glibc joins 11, 10 and 10 bits from three steps of the generator in the C standard's example."""
    lines = [_LIBRARY, "%seed0 = load i32, ptr %first, align 4"]
    for step, (mask, shift) in enumerate(((2047, 20), (1023, 10), (1023, 0)), 1):
        lines += [
            f"%product{step} = mul i32 %seed{step - 1}, 1103515245",
            f"%seed{step} = add i32 %product{step}, 12345",
            f"%high{step} = lshr i32 %seed{step}, 16",
            f"%bits{step} = and i32 %high{step}, {mask}",
            f"%part{step} = shl i32 %bits{step}, {shift}",
        ]
    ending = (
        "store i32 %seed3, ptr %first, align 4",
        "%two = or i32 %part1, %part2",
        "%i32 = or i32 %two, %part3",
    )
    return "\n  ".join([*lines, *ending])


_Signature = tuple[str, ...]  # the result's type, and then the arguments'
_GENERATORS: dict[str, tuple[_Signature, str]] = {
    "rand": (("i32",), _COUNTED),
    "random": (("i64",), _COUNTED),
    "rand_r": (("i32", "ptr"), _rand_r()),
    **{
        f"{letter}rand48": (
            ("double" if letters == "de" else "i64", *arguments),
            f"{_STEP48.replace('STATE', '%first' if arguments else '%library')}\n  {result}",
        )
        for letters, result in _RESULTS48.items()
        for letter, arguments in zip(letters, ((), ("ptr",)), strict=True)
    },
}
_NEW = f"%memory = call ptr {NEW}(i64 %first)\n  %ptr = call ptr {PRESENT}(ptr %memory)"
_DELETE = f"call void {DELETE}(ptr %first)"
_ALL = {
    **_GENERATORS,
    **{f"_Zn{form}m": (("ptr", "i64"), _NEW) for form in "wa"},
    **{f"_Zd{form}Pv": (("void", "ptr"), _DELETE) for form in "la"},
    **{f"_Zd{form}Pvm": (("void", "ptr", "i64"), _DELETE) for form in "la"},
}
GENERATORS = frozenset(_GENERATORS)
SIGNATURES = {f"@{name}": signature for name, (signature, _) in _ALL.items()}


def definitions(wanted: Container[str]) -> Iterator[str]:
    yield _SHARED
    for name, ((result, *arguments), code) in _ALL.items():
        if f"@{name}" in wanted:
            returned = "void" if result == "void" else f"{result} %{result}"
            named = (f"{type} %{own}" for type, own in zip(arguments, ("first", "second"), strict=False))
            header = f"define internal {result} @{name}({', '.join(named)}) alwaysinline"
            yield f"{header} {{\nentry:\n  {code}\n  ret {returned}\n}}"
