apiVersion: v2
name: certd
description: Signed and logged evidence of what AI agents do. Bring your own PostgreSQL.
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
