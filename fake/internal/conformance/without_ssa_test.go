package conformance

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/internal/testenv"
)

func TestDisableSSA(t *testing.T) {
	cfg := fake.New(t, fake.Options{DisableSSA: true}).Config()
	name := "story-" + rand.String(8)
	ours, theirs := newSide(t, cfg, name), newSide(t, testenv.WithoutSSA(t), name)
	for _, st := range []step{
		{Do: "create namespaces/$ns", Only: []string{"spec"}, Code: 201},
		{Do: "apply configmaps/a", Code: 415, Loose: true},
		{Do: "create configmaps/a", Only: []string{"kind"}, Code: 201},
		{Do: "apply configmaps/a force=true&dryRun=All", Code: 415, Loose: true},
		{Do: "merge configmaps/a force=true", Body: object{}, Code: 422},
		{Do: "merge configmaps/a", Body: object{"data": object{"a": "b"}}, Only: []string{"data"}, Code: 200},
	} {
		r := ours.run(st)
		assert.Equal(t, st.Code, r.Code, st.Do)
		assert.Empty(t, theirs.compare(st, ours.symbols.text(st, r)), st.Do)
	}
}
