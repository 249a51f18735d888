package kinds

import (
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/objpath"
)

var generatedPullSecret = regexp.MustCompile(`.-dockercfg-[a-z0-9]{5}$`)

// InjectedItems returns the items that the platform has added to an atomic list of a live object.
// Such a list has one owner, so managedFields cannot show them. OpenShift gives each ServiceAccount
// a pull secret named after it, with the name cut short if it is long.
func InjectedItems(gk schema.GroupKind, live map[string]any) (injected []objpath.Path) {
	if gk != ServiceAccount {
		return nil
	}
	items, _ := live["imagePullSecrets"].([]any)
	for _, item := range items {
		reference, _ := item.(map[string]any)
		name := jsonval.String(reference, "name")
		isNamedAfterAccount := strings.HasPrefix(name, jsonval.String(live, "metadata", "name")+"-dockercfg-")
		if isNamedAfterAccount || generatedPullSecret.MatchString(name) {
			injected = append(injected, objpath.OfFields("imagePullSecrets").Named(name))
		}
	}
	return injected
}
