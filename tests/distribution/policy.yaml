$schema: policy.schema.json
version: "1.0"
description: "A note taker's policy"
permissions:
  storage:
    allow:
      - uri: "fs://docs/**"
        access: ["read"]
      - uri: "fs://out"
        access: ["read", "write"]
    deny:
      - uri: "fs://docs/b.txt"
        access: ["read", "write"]
  network:
    allow:
      - host: "api.example.com"
      - host: "https://feeds.example.org/"
      - cidr: "10.0.0.0/8"
      - defaults: true
  environment:
    allow:
      - key: "API_KEY"
  resources:
    limits:
      cpu: "500m"
      memory: "64Mi"
  ipc:
    allow:
      - uri: "pipe://notes"
