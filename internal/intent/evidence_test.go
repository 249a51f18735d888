package intent_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/intent"
)

func TestEvidence(t *testing.T) {
	entry := func(manager, subresource, field string) string {
		return `"managedFields": [{"manager": "` + manager + `", "subresource": "` + subresource + `", "fieldsV1": {"f:` + field + `": {}}}]`
	}
	record := func(manager string) string { return `"annotations": {"` + fields.RecordKey(manager) + `": "1"}` }
	reference := func(name, uid string) string {
		return `"ownerReferences": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "` + name + `", "uid": "` + uid + `"}]`
	}
	for metadata, isOurs := range map[string]bool{
		entry("shop", "", "data"):                    true,
		entry("old", "", "data"):                     true,
		record("shop"):                               true,
		record("old"):                                true,
		reference("owner", "1"):                      true,
		`"uid": ""`:                                  true,
		`"name": "db"`:                               false,
		entry("kubectl", "", "data"):                 false,
		entry("shop-fields", "", "data"):             false,
		entry("shop", "scale", "spec"):               false,
		entry("shop", "status", "status"):            false,
		entry("shop", "", "status"):                  false,
		record("shop-fields"):                        false,
		reference("other", "2"):                      false,
		`"uid": "", ` + entry("kubectl", "", "data"): false,
	} {
		live := &metav1.ObjectMeta{UID: "live"}
		require.NoError(t, json.Unmarshal([]byte("{"+metadata+"}"), live))
		for _, purpose := range []intent.Purpose{intent.Apply, intent.ApplyFields} {
			in := place(t, secret(nil), purpose, intent.Options{Owner: owner("1"), Adopt: []string{"old"}})
			assert.Equal(t, isOurs, in.CheckEvidence(live) == nil, metadata)
		}
		assert.NoError(t, place(t, secret(nil), intent.Apply, intent.Options{AdoptsAnyObject: true}).CheckEvidence(live))
	}
}
