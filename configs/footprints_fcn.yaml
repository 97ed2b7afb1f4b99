base: [shared/localisation.yaml]
model:
  architecture: fcn
