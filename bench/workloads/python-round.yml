---
- name: Read a table
  community.general.read_csv: {path: /srv/bench/sizes.csv, key: name}
  register: sizes
- name: Size a file
  community.general.filesize: {path: "/srv/bench/spare{{ item }}", size: "{{ sizes.dict.spare.size }}k"}
- name: Set a limit
  community.general.pam_limits:
    {dest: /srv/bench/limits.conf, domain: "user{{ item }}", limit_type: soft, limit_item: nofile, value: "4096"}
- name: Set an interface's option
  community.general.interfaces_file: {dest: /srv/bench/interfaces, iface: eth0, option: mtu, value: "{{ 1400 + item }}"}
- name: Lay out a release
  community.general.deploy_helper: {path: "/srv/bench/app{{ item }}", release: "1"}
