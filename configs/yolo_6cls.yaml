base: [shared/yolo.yaml]
data:
  classes: war6
