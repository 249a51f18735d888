package printable

import (
	"cmp"
	"strings"
)

// Object names an object, as in "Deployment shop/web". It escapes nothing.
func Object(kind, namespace, name string) string {
	if namespace != "" {
		name = namespace + "/" + name
	}
	return strings.TrimSpace(cmp.Or(kind, "object") + " " + name)
}
