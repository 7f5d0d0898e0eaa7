version: 1
arch: sm_90
