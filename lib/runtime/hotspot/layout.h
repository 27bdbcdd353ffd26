/* The parts of HotSpot's structures that are read, under one name for all versions. */
#pragma once

#include "runtime/hotspot/vm_structs.h"

/* NEEDED: without it no frame can be named. OPTIONAL: some versions lack it, or only an extra needs it. */
#define VM_LAYOUT(NEEDED, OPTIONAL) \
    NEEDED(heaps, "CodeCache::_heaps") \
    NEEDED(list_length, "GrowableArrayBase::_len|GenericGrowableArray::_len") \
    NEEDED(list_data, "GrowableArray<int>::_data") \
    NEEDED(heap_memory, "CodeHeap::_memory") \
    NEEDED(heap_segment_map, "CodeHeap::_segmap") \
    NEEDED(heap_segment_shift, "CodeHeap::_log2_segment_size") \
    NEEDED(space_low, "VirtualSpace::_low_boundary") \
    NEEDED(space_high, "VirtualSpace::_high_boundary") \
    NEEDED(block_is_used, "HeapBlock::Header::_used") \
    NEEDED(sizeof_block, "HeapBlock") \
    NEEDED(blob_name, "CodeBlob::_name") \
    NEEDED(blob_size, "CodeBlob::_size") \
    NEEDED(blob_code, "CodeBlob::_code_begin|CodeBlob::_code_offset") \
    NEEDED(blob_data, "CodeBlob::_data_offset") \
    NEEDED(blob_frame_size, "CodeBlob::_frame_size") \
    NEEDED(blob_frame_complete, "CodeBlob::_frame_complete_offset") \
    OPTIONAL(blob_mutable_data, "CodeBlob::_mutable_data") \
    OPTIONAL(blob_relocation_size, "CodeBlob::_relocation_size") \
    NEEDED(nmethod_method, "nmethod::_method|CompiledMethod::_method") \
    NEEDED(nmethod_id, "nmethod::_compile_id") \
    NEEDED(nmethod_state, "nmethod::_state") \
    NEEDED(nmethod_entry, "nmethod::_verified_entry_point|nmethod::_verified_entry_offset") \
    NEEDED(nmethod_stubs, "nmethod::_stub_offset") \
    NEEDED(nmethod_deopt, "CompiledMethod::_deopt_handler_begin|nmethod::_deopt_handler_offset") \
    NEEDED(nmethod_mh_deopt, "CompiledMethod::_deopt_mh_handler_begin|nmethod::_deopt_mh_handler_offset") \
    NEEDED(nmethod_original_pc, "nmethod::_orig_pc_offset") \
    NEEDED(nmethod_pcs, "nmethod::_scopes_pcs_offset") \
    NEEDED(nmethod_pcs_end, "nmethod::_dependencies_offset|nmethod::_scopes_data_offset") \
    NEEDED(nmethod_scopes, "CompiledMethod::_scopes_data_begin|nmethod::_scopes_data_offset") \
    OPTIONAL(nmethod_metadata, "nmethod::_metadata_offset") \
    OPTIONAL(nmethod_immutable_data, "nmethod::_immutable_data") \
    NEEDED(pc_offset, "PcDesc::_pc_offset") \
    NEEDED(pc_scope, "PcDesc::_scope_decode_offset") \
    NEEDED(sizeof_pc, "PcDesc") \
    NEEDED(method_constant, "Method::_constMethod") \
    NEEDED(method_pool, "ConstMethod::_constants") \
    NEEDED(method_words, "ConstMethod::_constMethod_size") \
    NEEDED(method_flags, "ConstMethod::_flags._flags|ConstMethod::_flags") \
    NEEDED(method_code_size, "ConstMethod::_code_size") \
    NEEDED(method_name, "ConstMethod::_name_index") \
    NEEDED(sizeof_method, "ConstMethod") \
    NEEDED(has_lines, "ConstMethodFlags::_misc_has_linenumber_table|ConstMethod::_has_linenumber_table") \
    NEEDED(pool_holder, "ConstantPool::_pool_holder") \
    NEEDED(pool_length, "ConstantPool::_length") \
    OPTIONAL(pool_source, "ConstantPool::_source_file_name_index") \
    NEEDED(sizeof_pool, "ConstantPool") \
    NEEDED(symbol_length, "Symbol::_length") \
    NEEDED(symbol_body, "Symbol::_body") \
    NEEDED(class_name, "Klass::_name") \
    NEEDED(class_super, "Klass::_super") \
    NEEDED(class_pool, "InstanceKlass::_constants") \
    OPTIONAL(class_source, "InstanceKlass::_source_file_name_index") \
    NEEDED(interpreter, "AbstractInterpreter::_code") \
    NEEDED(queue_buffer, "StubQueue::_stub_buffer") \
    NEEDED(queue_end, "StubQueue::_queue_end") \
    NEEDED(codelet_size, "InterpreterCodelet::_size") \
    NEEDED(codelet_description, "InterpreterCodelet::_description") \
    NEEDED(call_stub_return, "StubRoutines::_call_stub_return_address") \
    OPTIONAL(class_fields, "InstanceKlass::_fields") \
    OPTIONAL(class_field_count, "InstanceKlass::_java_fields_count") \
    OPTIONAL(class_field_stream, "InstanceKlass::_fieldinfo_stream") \
    OPTIONAL(array_data, "Array<u2>::_data") \
    OPTIONAL(object_class, "oopDesc::_metadata._klass") \
    OPTIONAL(mark_class_shift, "markWord::klass_shift") \
    OPTIONAL(oop_base, \
             "CompressedOops::_base|CompressedOops::_narrow_oop._base|Universe::_narrow_oop._base") \
    OPTIONAL(oop_shift, \
             "CompressedOops::_shift|CompressedOops::_narrow_oop._shift|Universe::_narrow_oop._shift") \
    OPTIONAL(class_base, "CompressedKlassPointers::_base|CompressedKlassPointers::_narrow_klass._base|" \
                         "Universe::_narrow_klass._base") \
    OPTIONAL(class_shift, "CompressedKlassPointers::_shift|CompressedKlassPointers::_narrow_klass._shift|" \
                          "Universe::_narrow_klass._shift") \
    OPTIONAL(flags, "JVMFlag::flags") \
    OPTIONAL(flag_count, "JVMFlag::numFlags") \
    OPTIONAL(flag_name, "JVMFlag::_name") \
    OPTIONAL(flag_address, "JVMFlag::_addr") \
    OPTIONAL(sizeof_flag, "JVMFlag") \
    OPTIONAL(threads, "ThreadsSMRSupport::_java_thread_list") \
    OPTIONAL(threads_length, "ThreadsList::_length") \
    OPTIONAL(threads_data, "ThreadsList::_threads") \
    OPTIONAL(thread_count, "Threads::_number_of_threads") \
    OPTIONAL(first_thread, "Threads::_thread_list") \
    OPTIONAL(thread_next, "JavaThread::_next") \
    OPTIONAL(thread_object, "JavaThread::_threadObj") \
    OPTIONAL(thread_os, "JavaThread::_osthread|Thread::_osthread") \
    OPTIONAL(os_thread_id, "OSThread::_thread_id") \
    OPTIONAL(thread_stack_base, "JavaThread::_stack_base|Thread::_stack_base") \
    OPTIONAL(thread_stack_size, "JavaThread::_stack_size|Thread::_stack_size") \
    OPTIONAL(thread_entering, "JavaThread::_current_pending_monitor|Thread::_current_pending_monitor") \
    OPTIONAL(thread_waiting, "JavaThread::_current_waiting_monitor|Thread::_current_waiting_monitor") \
    OPTIONAL(thread_owner_id, "JavaThread::_monitor_owner_id") \
    OPTIONAL(thread_lock_stack, "JavaThread::_lock_stack") \
    OPTIONAL(lock_stack_top, "LockStack::_top") \
    OPTIONAL(lock_stack_base, "LockStack::_base[0]") \
    OPTIONAL(monitor_object, "ObjectMonitor::_object") \
    OPTIONAL(monitor_owner, "ObjectMonitor::_owner") \
    OPTIONAL(monitor_stack_locker, "ObjectMonitor::_stack_locker") \
    OPTIONAL(counters_start, "PerfMemory::_start") \
    OPTIONAL(counters_top, "PerfMemory::_top") \
    OPTIONAL(counters_first, "PerfDataPrologue::entry_offset") \
    OPTIONAL(counter_length, "PerfDataEntry::entry_length") \
    OPTIONAL(counter_name, "PerfDataEntry::name_offset") \
    OPTIONAL(counter_data, "PerfDataEntry::data_offset")

#define VM_LAYOUT_MEMBER(member, names) struct vm_field member;

struct vm_layout {
    VM_LAYOUT(VM_LAYOUT_MEMBER, VM_LAYOUT_MEMBER)
};

/* Returns the name of something needed that is missing, or NULL. */
const char *vm_layout_find(struct vm_layout *layout, struct vm_structs *structs);
