---
- name: Find the login user's home
  ansible.builtin.stat:
    path: "~{{ ansible_facts.env.SUDO_USER | default(ansible_facts.user_id) }}"
    follow: true
  register: k3s_login_home

- name: Give the login user access to the cluster
  quorate.k3s.kubeconfig:
    where: host
    path: "{{ k3s_login_home.stat.path }}/.kube/config"
    context: default
    source: "{{ k3s_answer.survey.wish.kubeconfig }}"

# Without it, k3s's kubectl insists on the file that only root can read.
- name: Point the login user's kubectl at it
  ansible.builtin.lineinfile:
    path: "{{ k3s_login_home.stat.path }}/.bashrc"
    line: export KUBECONFIG="${KUBECONFIG:-$HOME/.kube/config}"
    create: true
    owner: "{{ k3s_login_home.stat.uid }}"
