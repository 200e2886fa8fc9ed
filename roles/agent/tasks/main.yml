---
- name: Fetch k3s and check it
  quorate.k3s.download:
    assignment: "{{ k3s_settings_assignment }}"

- name: Clear away the machine that it replaces
  quorate.k3s.vacate:
    assignment: "{{ k3s_settings_assignment }}"
  when: k3s_settings_assignment.vacancies | length > 0

- name: Configure the agent, and restart it if that changes what it runs on
  quorate.k3s.service:
    assignment: "{{ k3s_settings_assignment }}"
    network: "{{ k3s_settings_plan.network }}"
  register: k3s_service

- name: Wait for the agent to come up
  quorate.k3s.started:
  when: k3s_service.starting
