---
- name: Ask the node what it is
  quorate.k3s.survey:
  when: server_group in group_names or agent_group in group_names
  register: k3s_answer

- name: Decide who founds, joins and rolls, and in which order
  quorate.k3s.decide:
    surveys: >-
      {{ ansible_play_batch | map('extract', hostvars, 'k3s_answer')
         | selectattr('survey', 'defined') | map(attribute='survey') }}
  run_once: true
  register: k3s_decision
  changed_when: false
