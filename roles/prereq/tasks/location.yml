---
- name: Create the data folder
  ansible.builtin.file:
    path: "{{ item }}"
    state: directory
  loop: ["{{ k3s_server_location }}", /var/lib/rancher]

- name: Link the default place to it
  ansible.builtin.file:
    path: /var/lib/rancher/k3s
    src: "{{ k3s_server_location }}"
    state: link
    # In check mode the folder may not be there yet.
    force: "{{ ansible_check_mode }}"
