/*
 * Compiled for macOS and never run. It checks each number and layout that unspool and the Mach double state
 * for themselves against Apple's headers. Those that only a Mac has are checked by tests/macos/check.
 */
#include <libproc.h>
#include <mach-o/compact_unwind_encoding.h>
#include <mach-o/fat.h>
#include <mach-o/loader.h>
#include <mach-o/nlist.h>
#include <mach/mach.h>
#include <signal.h>
#include <spawn.h>
#include <sys/sysctl.h>
#include <sys/ucontext.h>
#include <unistd.h>

#include "double/calls.h"
#include "double/constants.h"
#include "object/macho/format.h"
#include "object/macho/thread_state.h"
#include "target/darwin/dyld_layout.h"

#define SAME(left, right) _Static_assert((left) == (right), #left);
#define FORMAT(name) _Static_assert(MACHO_##name == (uint32_t)(name), #name);
#define WORD(type, member, index) SAME(offsetof(type, member), sizeof(uint64_t) * (index))

DARWIN_CONSTANTS(SAME)

FORMAT(MH_MAGIC_64)
FORMAT(FAT_MAGIC)
FORMAT(FAT_MAGIC_64)
FORMAT(CPU_TYPE_X86_64)
FORMAT(CPU_TYPE_ARM64)
FORMAT(MH_DYLINKER)
FORMAT(MH_DYLIB_IN_CACHE)
FORMAT(LC_SYMTAB)
FORMAT(LC_ID_DYLIB)
FORMAT(LC_SEGMENT_64)
FORMAT(LC_UUID)
FORMAT(LC_FUNCTION_STARTS)
FORMAT(VM_PROT_READ)
FORMAT(VM_PROT_WRITE)
FORMAT(VM_PROT_EXECUTE)
FORMAT(SECTION_TYPE)
FORMAT(S_SYMBOL_STUBS)
FORMAT(S_ATTR_PURE_INSTRUCTIONS)
FORMAT(S_ATTR_SOME_INSTRUCTIONS)
FORMAT(N_STAB)
FORMAT(N_TYPE)
FORMAT(N_SECT)
FORMAT(N_EXT)
FORMAT(N_ALT_ENTRY)
FORMAT(UNWIND_SECTION_VERSION)
FORMAT(UNWIND_SECOND_LEVEL_REGULAR)
FORMAT(UNWIND_SECOND_LEVEL_COMPRESSED)
FORMAT(UNWIND_X86_64_MODE_MASK)
FORMAT(UNWIND_X86_64_MODE_RBP_FRAME)
FORMAT(UNWIND_X86_64_MODE_STACK_IMMD)
FORMAT(UNWIND_X86_64_MODE_STACK_IND)
FORMAT(UNWIND_X86_64_RBP_FRAME_REGISTERS)
FORMAT(UNWIND_X86_64_RBP_FRAME_OFFSET)
FORMAT(UNWIND_X86_64_FRAMELESS_STACK_SIZE)
FORMAT(UNWIND_X86_64_FRAMELESS_STACK_ADJUST)
FORMAT(UNWIND_X86_64_FRAMELESS_STACK_REG_COUNT)
FORMAT(UNWIND_X86_64_FRAMELESS_STACK_REG_PERMUTATION)
FORMAT(UNWIND_ARM64_MODE_MASK)
FORMAT(UNWIND_ARM64_MODE_FRAMELESS)
FORMAT(UNWIND_ARM64_MODE_FRAME)
FORMAT(UNWIND_ARM64_FRAME_X19_X20_PAIR)
FORMAT(UNWIND_ARM64_FRAMELESS_STACK_SIZE_MASK)
SAME(MACHO_HEADER_SIZE, sizeof(struct mach_header_64))
SAME(MACHO_SYMBOL_SIZE, sizeof(struct nlist_64))
SAME(MACHO_NAME_SIZE, sizeof((struct section_64){0}.sectname))
SAME(MACHO_UUID_SIZE, sizeof((struct uuid_command){0}.uuid))

SAME(SIGNAL_INFO_SIZE, sizeof(siginfo_t))
SAME(UCONTEXT_MCONTEXT_OFFSET, offsetof(ucontext_t, uc_mcontext))
SAME(MCONTEXT_STATE_OFFSET, offsetof(_STRUCT_MCONTEXT, __ss))

#ifdef __aarch64__
SAME(ARM64_STATE_WORDS * 2, ARM_THREAD_STATE64_COUNT)
WORD(arm_thread_state64_t, __x, 0)
WORD(arm_thread_state64_t, __fp, ARM64_STATE_FP)
WORD(arm_thread_state64_t, __lr, ARM64_STATE_LR)
WORD(arm_thread_state64_t, __sp, ARM64_STATE_SP)
WORD(arm_thread_state64_t, __pc, ARM64_STATE_PC)
#else
DARWIN_X86_64_CONSTANTS(SAME)
SAME(X86_64_STATE_WORDS * 2, x86_THREAD_STATE64_COUNT)
WORD(x86_thread_state64_t, __rax, 0)
WORD(x86_thread_state64_t, __rbx, 1)
WORD(x86_thread_state64_t, __rcx, 2)
WORD(x86_thread_state64_t, __rdx, 3)
WORD(x86_thread_state64_t, __rdi, 4)
WORD(x86_thread_state64_t, __rsi, 5)
WORD(x86_thread_state64_t, __rbp, 6)
WORD(x86_thread_state64_t, __rsp, 7)
WORD(x86_thread_state64_t, __r8, 8)
WORD(x86_thread_state64_t, __r15, 15)
WORD(x86_thread_state64_t, __rip, X86_64_STATE_PC)
#endif

#if __has_include(<mach-o/dyld_images.h>)
#include <mach-o/dyld_images.h>

#define STATE(ours, theirs) \
    SAME(offsetof(struct dyld_state, ours), offsetof(struct dyld_all_image_infos, theirs))
STATE(version, version)
STATE(image_count, infoArrayCount)
STATE(images, infoArray)
STATE(dyld_header, dyldImageLoadAddress)
STATE(changed, infoArrayChangeTimestamp)
STATE(dyld_path, dyldPath)
SAME(sizeof(struct dyld_image), sizeof(struct dyld_image_info))
SAME(offsetof(struct dyld_image, header), offsetof(struct dyld_image_info, imageLoadAddress))
SAME(offsetof(struct dyld_image, path), offsetof(struct dyld_image_info, imageFilePath))
#endif
