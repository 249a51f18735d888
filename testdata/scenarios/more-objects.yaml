# Further starting objects.
Node: {apiVersion: v1, kind: Node}
