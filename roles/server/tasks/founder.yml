---
- name: See that the founder would join, not found again, if it lost its data
  quorate.k3s.join_address:
  when: k3s_service.stands_alone
