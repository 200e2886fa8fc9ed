---
- name: Look for a Raspberry Pi's boot command line
  ansible.builtin.find:
    paths: [/boot/firmware, /boot]
    patterns: cmdline.txt
  register: k3s_boot_line

# Outside a batch, only a node that runs nothing may be rebooted.
- name: Check that the cgroup can be turned on
  ansible.builtin.fail:
    msg: The kernel's memory cgroup is off. Boot with `cgroup_memory=1 cgroup_enable=memory`.
  when: k3s_boot_line.matched == 0 or k3s_answer.survey.found.condition != 'blank'

- name: Add it to the boot command line
  ansible.builtin.replace:
    path: "{{ k3s_boot_line.files[0].path }}"
    regexp: '\A(?!.*cgroup_enable=memory)([^\r\n]*)'
    replace: '\1 cgroup_memory=1 cgroup_enable=memory'

- name: Reboot into it
  ansible.builtin.reboot:
