---
- name: Fetch k3s and check it
  quorate.k3s.download:
    assignment: "{{ k3s_settings_assignment }}"

# k3s applies these as they appear, so they need no restart.
- name: Place the extra manifests
  ansible.builtin.copy:
    src: "{{ item }}"
    dest: "{{ k3s_answer.survey.wish.data_dir }}/server/manifests/"
    mode: "0600"
    directory_mode: "0700"
  loop: "{{ extra_manifests }}"
  # Manifests often hold Secrets.
  diff: false

- name: Place the manifests of the add-ons
  quorate.k3s.manifests:
    assignment: "{{ k3s_settings_assignment }}"
  register: k3s_manifests

- name: Clear away the machine that it replaces
  quorate.k3s.vacate:
    assignment: "{{ k3s_settings_assignment }}"
  when: k3s_settings_assignment.vacancies | length > 0

- name: Configure the server, and restart it if that changes what it runs on
  quorate.k3s.service:
    assignment: "{{ k3s_settings_assignment }}"
    network: "{{ k3s_settings_plan.network }}"
  register: k3s_service

- name: Wait for the server to come up
  quorate.k3s.started:
  when: k3s_service.starting

- name: Delete the objects of former add-ons
  quorate.k3s.prune:
  when: k3s_manifests.retired

- ansible.builtin.import_tasks: founder.yml

- name: Give the controller access to the cluster
  quorate.k3s.kubeconfig:
    # In k3s-ansible's inventories, this name asks for the merge into the usual file.
    path: "{{ '~/.kube/config' if kubeconfig == '~/.kube/config.new' else kubeconfig }}"
    context: "{{ cluster_context }}"
    address: "{{ api_endpoint }}"
    port: "{{ api_port }}"
    source: "{{ k3s_answer.survey.wish.kubeconfig }}"
  when: inventory_hostname == k3s_settings_plan.kubeconfig_from
  tags: kubeconfig

- ansible.builtin.import_tasks: kubectl.yml
  when: user_kubectl | bool
