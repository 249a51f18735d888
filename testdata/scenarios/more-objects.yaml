# Further starting objects.
Node: {apiVersion: v1, kind: Node}
# The property tests install this kind.
Gadget: {apiVersion: properties.example/v1, kind: Gadget}
