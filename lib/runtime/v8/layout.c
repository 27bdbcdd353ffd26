#include "runtime/v8/layout.h"

#include <stdio.h>
#include <string.h>

static const struct release {
    uint8_t major, minor, module_version;
} releases[] = {
    {.major = 11, .minor = 3, .module_version = 115}, /* Node 20 */
    {.major = 12, .minor = 4, .module_version = 127}, /* Node 22 */
    {.major = 13, .minor = 6, .module_version = 137}, /* Node 24 */
    {.major = 14, .minor = 1, .module_version = 141}, /* Node 25 */
    {.major = 14, .minor = 6, .module_version = 147}, /* Node 26 */
};

enum { MAX_OFFSET = 4096, FUNCTION_SUBTYPES = 16 };

struct constant {
    size_t place;
    const char *names[3]; /* After "v8dbg_", newest first. */
    int32_t fallback;     /* For the releases that do not export it; 0 where all do. */
};

#define AT(member) .place = offsetof(struct v8_layout, member)

static const struct constant constants[] = {
    {AT(type.first_nonstring), .names = {"FirstNonstringType"}},
    {AT(type.first_function), .names = {"type_JSFunction__JS_FUNCTION_TYPE"}},
    {AT(type.shared), .names = {"type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"}},
    {AT(type.scope_info), .names = {"type_ScopeInfo__SCOPE_INFO_TYPE"}},
    {AT(type.script), .names = {"type_Script__SCRIPT_TYPE"}},
    {AT(type.debug_info), .names = {"type_DebugInfo__DEBUG_INFO_TYPE"}},
    {AT(type.bytecode), .names = {"type_BytecodeArray__BYTECODE_ARRAY_TYPE"}},
    {AT(type.code), .names = {"type_Code__CODE_TYPE"}},
    {AT(type.interpreter_data), .names = {"type_InterpreterData__INTERPRETER_DATA_TYPE"}},
    {AT(type.byte_array), .names = {"type_ByteArray__BYTE_ARRAY_TYPE"}},
    {AT(type.trusted_byte_array),
     .names = {"type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE", "type_ByteArray__BYTE_ARRAY_TYPE"}},
    {AT(map_type), .names = {"class_Map__instance_type__uint16_t"}},
    {AT(function_shared), .names = {"class_JSFunction__shared__SharedFunctionInfo"}},
    {AT(shared.name_or_scope),
     .names = {"class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_",
               "class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_",
               "class_SharedFunctionInfo__name_or_scope_info__Object"}},
    {AT(shared.script), .names = {"class_SharedFunctionInfo__script__Tagged_HeapObject_",
                                  "class_SharedFunctionInfo__script_or_debug_info__HeapObject"}},
    {AT(script.source), .names = {"class_Script__source__Object"}},
    {AT(script.name), .names = {"class_Script__name__Object"}},
    {AT(scope_first_variable), .names = {"scopeinfo_idx_first_vars"}},
    {AT(bytecode.data), .names = {"class_BytecodeArray__data__uintptr_t"}},
    {AT(code.data), .names = {"class_Code__deoptimization_data__FixedArray"}, .fallback = 8},
    {AT(code.positions), .names = {"class_Code__source_position_table__ByteArray"}, .fallback = 16},
    {AT(code.stream), .names = {"class_Code__instruction_stream__Tagged_InstructionStream_"}, .fallback = 32},
    {AT(code.flags), .names = {"class_Code__flags__uint32_t"}, .fallback = 48},
    {AT(code.size), .names = {"class_Code__instruction_size__int"}, .fallback = 56},
    {AT(code.baseline_kind), .names = {"CodeKindBaseline"}},
    {AT(stream_header_size), .names = {"class_InstructionStream__instruction_start__uintptr_t"}},
    {AT(deopt.literals), .names = {"DeoptimizationDataLiteralArrayIndex"}},
    {AT(deopt.id), .names = {"DeoptimizationDataOptimizationIdIndex"}},
    {AT(deopt.shared), .names = {"DeoptimizationDataWrappedSharedFunctionInfoIndex",
                                 "DeoptimizationDataSharedFunctionInfoIndex"}},
    {AT(deopt.inlinings), .names = {"DeoptimizationDataInliningPositionsIndex"}},
    {AT(registers.bytecode), .names = {"InterpreterBytecodeArrayRegister"}},
    {AT(registers.bytecode_offset), .names = {"InterpreterBytecodeOffsetRegister"}},
    {AT(frame.context), .names = {"off_fp_context"}},
    {AT(frame.function), .names = {"off_fp_function"}},
    {AT(frame.bytecode), .names = {"off_fp_bytecode_array"}},
    {AT(frame.bytecode_offset), .names = {"off_fp_bytecode_offset"}},
};

size_t v8_read_symbol(struct process *process, const struct region *region, const char *name, void *value,
                      size_t size)
{
    struct object *object = region->module->object;
    uint64_t address, stated;
    if (!object->ops->find_symbol(object, name, &address, &stated))
        return 0;
    size = stated ? (size_t)MIN(size, stated) : size;
    return memory_read(&process->memory, address + region->bias, value, size) ||
                   (object->contents && memory_read(object->contents, address, value, size))
               ? size
               : 0;
}

static bool read_constant(struct process *process, const struct region *region, const char *name,
                          int32_t *value)
{
    char symbol[128];
    snprintf(symbol, sizeof symbol, "v8dbg_%s", name);
    return v8_read_symbol(process, region, symbol, value, sizeof *value) == sizeof *value;
}

bool v8_is_in(const struct region *region)
{
    struct object *object = region->module->object;
    uint64_t address, size;
    return object->ops->find_symbol(object, "v8dbg_HeapObjectTag", &address, &size);
}

bool v8_knows_node(unsigned module_version)
{
    for (size_t i = 0; i < ARRAY_SIZE(releases); i++)
        if (releases[i].module_version == module_version)
            return true;
    return false;
}

static bool is_known(const struct v8_layout *layout)
{
    for (size_t i = 0; i < ARRAY_SIZE(releases); i++)
        if (releases[i].major == layout->major && releases[i].minor == layout->minor)
            return true;
    return false;
}

const char *v8_layout_load(struct v8_layout *layout, struct process *process, const struct region *region)
{
    v8_read_symbol(process, region, "_ZN2v88internal7Version6major_E", &layout->major, sizeof layout->major);
    v8_read_symbol(process, region, "_ZN2v88internal7Version6minor_E", &layout->minor, sizeof layout->minor);
    if (!is_known(layout))
        return "only Node 20, 22, 24, 25 and 26 can be read";
    int32_t value = 0;
    if (!read_constant(process, region, "TaggedSize", &value) || value != V8_WORD)
        return "its pointers are compressed or have 32 bits";
    for (const struct constant *constant = constants; constant < constants + ARRAY_SIZE(constants);
         constant++) {
        value = constant->fallback;
        bool is_found = false;
        for (size_t i = 0; i < ARRAY_SIZE(constant->names) && constant->names[i] && !is_found; i++)
            is_found = read_constant(process, region, constant->names[i], &value);
        if (!value || value > MAX_OFFSET || value < -MAX_OFFSET)
            return "it lacks constants for debuggers";
        memcpy((char *)layout + constant->place, &value, sizeof value);
    }
    layout->type.last_function = layout->type.first_function + FUNCTION_SUBTYPES;
    /* BytecodeArray.source_position_table, in src/objects/bytecode-array.tq. */
    layout->bytecode.positions = layout->major < 12 ? 32 : 24;
    /* Before V8 12, only a baseline frame has one, in place of the offset. */
    layout->frame.feedback = layout->frame.bytecode_offset - (layout->major < 12 ? 0 : V8_WORD);
    layout->wraps_shared = layout->major >= 13;
    layout->has_testing_kind = layout->major == 14 && layout->minor > 1;
    layout->has_flags_in_offsets = layout->major >= 14;
    layout->bytecode_count =
        v8_read_symbol(process, region, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE",
                       layout->bytecode_sizes, sizeof layout->bytecode_sizes) /
        3;
    return NULL;
}
