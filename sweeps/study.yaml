# The paper's grid as a W&B sweep: `wandb sweep sweeps/study.yaml`, then `wandb agent SWEEP` on each GPU.
# Agents read the dataset from data/ in their working folder, since W&B would store a path given here.
name: damageseg-study
project: damageseg
program: damageseg
command: ["${env}", "${program}", fit, "${args}"]
method: grid
metric: { name: best/miou, goal: maximize }
parameters:
  config:
    values:
      - convnext_3cls
      - convnext_6cls
      - convnext_emb_3cls
      - convnext_emb_6cls
      - dinov2_3cls
      - dinov2_6cls
      - dinov2_emb_3cls
      - dinov2_emb_6cls
      - resnet_3cls
      - resnet_6cls
      - resnet_emb_3cls
      - resnet_emb_6cls
      - segformer_3cls
      - segformer_6cls
      - segformer_emb_3cls
      - segformer_emb_6cls
      - swin_3cls
      - swin_6cls
      - swin_emb_3cls
      - swin_emb_6cls
      - yolo_3cls
      - yolo_6cls
      - yolo_emb_3cls
      - yolo_emb_6cls
