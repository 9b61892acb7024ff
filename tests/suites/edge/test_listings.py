"""The readers of compilers' listings, on short ones whose figures can be counted by eye."""

import pytest
from long.edge.listings import adreno, intel, mali
from long.edge.listings.figures import Unreadable, figures_of

NIR = "shader: MESA_SHADER_KERNEL\nscratch: 48\nimpl k {\n}\n"

# An outer loop holds two inner ones, of which the second is hot. The line of spaces is an
# instruction that the disassembler does not know.
VALHALL = f"""{NIR}block0 {{
    r0 = FMA.f32 r1, r2, r0
}} from block0

   FMA.f32 r0, r1, r2, r0^
   FMA.f32 r0, r1, r2, r0^
   BRANCHZ.reconverge r3^.h0, offset:-2

   LOAD.i128.unsigned.slot0 @r4:r5:r6:r7, r8, offset:0
   TEX_SINGLE.slot1.reserved.16.2d.zero.wait1 @r10:r11, @r12:r13, r14
{"   "}
   FMA.f32.wait0 r0, r4, r5, r0^
   FMA.v2f16 r1, r10, r11, r1^
   BRANCHZ.eq.reconverge r3^.h0, offset:-6

   BRANCHZ.eq.reconverge 0x0, offset:-10

   STORE.i32.slot0.end @r0, r8^, offset:0

MESA_SHADER_KERNEL shader: 11 instrs, 1 threads, 3 loops, 5:7 spills:fills, 40 registers used
"""

BIFROST = f"""{NIR}
clause_0:
ds(0) nbb
{{
    *FMA.f32 r0:t0, r1, r2, r0
    +BRANCHZ.i16.eq t1, r3.h0, clause_9
}}

clause_3:
{{
    *NOP t0
    +LOAD.i64 t1, r8, r9, @r4
    *FMA.v2f16 r0:t0, r4, r5, r0
    +TEXS_2D.f32 t1, r6, r7, texture_index:0, sampler_index:0, @r10
    *FMA.f32 r1:t0, r10, r11, r1
    +IADD.s32 t1, r8, r2
    *NOP t0
    +JUMP t1, clause_3
}}

clause_9:
{{
    *NOP t0
    +STORE.i32 t1, r8, r9, @r0
}}

MESA_SHADER_KERNEL shader: 8 instrs, 6 tuples, 2 threads, 0:0 spills:fills, 20 registers used
"""

IR3 = "".join(
    f"MESA: info: {line}\n"
    for line in f"""{NIR}Native code for unnamed CL shader:
; num_ubos: 0
@in(r0.x)\tin0 (wrmask=0x7)
shps #l2
(sy)(ss)shpe
l2:
ldg.u16 hr1.x, g[r0.x+8], 4
saml (f32)(xyz)r2.x, r0.z, r0.w, s#0, t#0
(rpt2)nop
(sy)(rpt3)mad.f32 r3.x, r2.x, (r)r4.x, (r)r3.x
(nop2) add.u r0.x, r0.x, 8
br p0.x, #l2
swz.u32u32 r3.x, r3.y, r3.y, r3.x
stp.u32 p[r0.y], r3.x, 4
end
nop
; CL: outputs:
; CL prog 1/1: 17 instr, 5 nops
; CL prog 1/1: 0 half, 5 full, 4 constlen
; CL prog 1/1: 12 max_waves, 1 double_threadsize
; 2 preamble-instr, 1 early-preamble""".splitlines()
)

GEN = """// OCL_asm0_simd16_entry_0001.asm
//.kernel k
//.instCount 9
//.spill size 64
_main:
(W)     mov (8|M0)      r3.0<1>:ud   r0.0<1;1,0>:ud    // $0
(W&f0.0) jmpi           _0_009                         // $1
_0_005:
        send.dc1 (16|M0) r10 r4 null 0x0 0x04405C00 {$0} // wr:2+0, rd:4; untyped surface read // $2
        sync.nop        null {Compacted,$0.dst}        // $3
        mad (16|M0)     r20.0<1>:f   r20.0<8;1>:f  r10.0<8;1>:f  r12.0<0>:f // $4
        mad (16|M0)     r4.0<1>:d    r4.0<8;1>:d   r6.0<8;1>:d   64:w       // $5
(W)     cmp (1|M0) (lt)f0.0 null<1>:d r7.0<0;1,0>:d 9:w // $6
(W&f0.0) jmpi           _0_005                         // $7
_0_009:
(W)     send.ts (8|M0)  null r127 null 0x0 0x02000010 {EOT} // wr:1+0, rd:0; end of thread // $8
"""

LISTINGS = {
    "valhall": (mali.read_valhall, VALHALL),
    "bifrost": (mali.read_bifrost, BIFROST),
    "ir3": (adreno.read, IR3),
    "gen": (intel.read, GEN),
}


def figures(name, old="", new=""):
    read, text = LISTINGS[name]
    assert old in text
    return figures_of(read(text.replace(old, new)))


@pytest.mark.parametrize(
    ("name", "kernel", "loop"),
    [
        # Registers, occupancy, spills and private bytes; slots, mads, loads, textures and bytes.
        ("valhall", (40, 0.5, 5, 48), (6, 3, 2, 1, 24)),
        ("bifrost", (20, 1, 0, 48), (4, 3, 2, 1, 24)),
        ("ir3", (20, 0.75, 0, 48), (13, 4, 2, 1, 20)),
        ("gen", (10, 0.5, 64, 0), (5, 2, 1, 0, 16)),
    ],
)
def test_figures(name, kernel, loop):
    one = figures(name)
    assert (one.registers, one.occupancy, one.spills, one.private) == kernel
    assert (one.slots, one.mads, one.loads, one.textures, one.loaded) == loop
    assert one.is_loop and one.share == loop[1] / loop[0]


@pytest.mark.parametrize(
    ("name", "old", "new", "mads"),
    [
        ("valhall", "FMA.v2f16", "IDPADD.v4s8", 5),
        ("ir3", "mad.f32", "mad.s24", 4),
        ("ir3", "mad.f32", "dp4acc.mixed.low", 16),
        ("gen", "mad (16|M0)     r4.0", "dp4a (16|M0) r4.0", 10),
    ],
)
def test_a_dot_product_is_four_multiply_adds(name, old, new, mads):
    assert figures(name, old, new).mads == mads


def test_the_mix_counts_repeats():
    mix = {"mad.f32": 4, "nop": 3, "ldg.u16": 1, "saml": 1, "add.u": 1, "br": 1}
    assert figures("ir3").mix == mix


def test_without_a_loop_that_multiplies_the_whole_kernel_counts():
    one = figures("bifrost", "JUMP t1, clause_3", "JUMP t1, clause_9")
    assert (one.is_loop, one.slots, one.mads) == (False, 6, 4)


def test_on_adreno_private_stores_without_arrays_are_spills():
    one = figures("ir3", "scratch: 48", "")
    assert (one.spills, one.private) == (1, 0)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("valhall", "   \n", ""),
        ("valhall", "offset:-10", "offset:-11"),
        ("valhall", "spills:fills", ""),
        ("bifrost", "*NOP t0", ""),
        ("bifrost", "clause_3:", "clause_4:"),
        ("ir3", "(rpt2)nop", "nop"),
        ("ir3", "shader: MESA_SHADER_KERNEL", ""),
        ("ir3", "Native code", ""),
        ("gen", "        sync.nop", "//"),
        ("gen", "rd:4", ""),
        ("gen", "_0_005:", "_0_006:"),
    ],
)
def test_a_listing_that_is_not_whole_is_an_error(name, old, new):
    with pytest.raises(Unreadable):
        figures(name, old, new)


@pytest.mark.parametrize("name", LISTINGS)
def test_an_empty_listing_is_an_error(name):
    with pytest.raises(Unreadable):
        LISTINGS[name][0]("")
