/* The calls that the double provides. abi.c includes this after Apple's headers, so the two must agree. */
#pragma once

kern_return_t task_for_pid(mach_port_name_t self, int pid, mach_port_name_t *task);
kern_return_t task_threads(task_t task, thread_act_array_t *threads, mach_msg_type_number_t *count);
kern_return_t task_info(task_t task, task_flavor_t flavor, task_info_t info, mach_msg_type_number_t *count);
kern_return_t thread_info(thread_act_t thread, thread_flavor_t flavor, thread_info_t info,
                          mach_msg_type_number_t *count);
kern_return_t thread_suspend(thread_act_t thread);
kern_return_t thread_resume(thread_act_t thread);
kern_return_t thread_get_state(thread_act_t thread, thread_state_flavor_t flavor, thread_state_t state,
                               mach_msg_type_number_t *count);
kern_return_t mach_port_deallocate(task_t self, mach_port_name_t name);
kern_return_t vm_deallocate(task_t self, vm_address_t address, vm_size_t size);
kern_return_t vm_read_overwrite(task_t task, vm_address_t address, vm_size_t size, vm_address_t buffer,
                                vm_size_t *got);
kern_return_t vm_region_recurse_64(task_t task, vm_address_t *address, vm_size_t *size, natural_t *depth,
                                   vm_region_recurse_info_t info, mach_msg_type_number_t *count);

int proc_listpids(uint32_t kind, uint32_t of, void *buffer, int size);
int proc_pidinfo(int pid, int flavor, uint64_t argument, void *buffer, int size);
int proc_pidpath(int pid, void *buffer, uint32_t size);
int proc_regionfilename(int pid, uint64_t address, void *buffer, uint32_t size);
int sysctl(int *question, u_int length, void *answer, size_t *size, void *change, size_t change_size);
int pthread_setugid_np(uid_t uid, gid_t gid);
