package inventory

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kconverge/kconverge/internal/intent"
)

// goldenMarker has the names that a release derived for one member. Entries are only ever added.
type goldenMarker struct {
	Parent, Member               Key
	ParentVersion, Manager, Name string

	ID                ID
	ConfigMap, Marker string
}

func TestMarkersOfVersion1(t *testing.T) {
	for _, golden := range readGolden[goldenMarker](t, "markers-v1.json") {
		assert.Equal(t, golden.ID, NewID(golden.Parent, golden.Manager, golden.Name))
		assert.Equal(t, golden.ConfigMap, golden.ID.ConfigMapName(golden.Parent.Name, golden.Name))
		assert.Empty(t, validation.IsDNS1123Label(golden.ConfigMap))

		var parent intent.Identity
		if golden.Parent.Name != "" {
			parent = golden.Parent.In(golden.ParentVersion)
		}
		assert.Equal(t, golden.Marker, NewMarker(golden.ID, parent, golden.Member).String())
		read, err := ReadMarker(golden.Marker, golden.Member)
		require.NoError(t, err)
		assert.Equal(t, golden.ID, read.Set)
		assert.Equal(t, parent, read.Parent)
	}
}

func TestIDKeepsItsPartsApart(t *testing.T) {
	assert.NotEqual(t, NewID(Key{}, "a", "bc"), NewID(Key{}, "ab", "c"))
	assert.NotEqual(t, NewID(Key{}, "a1:", ""), NewID(Key{}, "a", "0:"))
}

func TestMarkerMeansNothingOnAnotherObject(t *testing.T) {
	member := Key{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}
	text := NewMarker("0123456789abcdef0123", intent.Identity{}, member).String()
	for _, other := range []Key{
		{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web-1"}, {Group: "apps", Kind: "Deployment", Namespace: "copy", Name: "web"},
		{Group: "apps", Kind: "ReplicaSet", Namespace: "shop", Name: "web"}, {Group: "a.example", Kind: "Deployment", Namespace: "shop", Name: "web"},
		{Namespace: "shop", Name: "web-1"},
	} {
		read, err := ReadMarker(text, other)
		require.NoError(t, err)
		assert.Zero(t, read, other)
	}

	for _, damaged := range []string{"", "1", "true", text[:len(text)-1], text + "/x", "0" + text[1:], strings.Replace(text, "0123", "", 1)} {
		read, err := ReadMarker(damaged, member)
		require.NoError(t, err)
		assert.Zero(t, read, damaged)
	}
	for _, newer := range []string{"2/", "10" + text[1:]} {
		_, err := ReadMarker(newer, member)
		assert.ErrorIs(t, err, ErrNewerMarker)
	}
}

func FuzzMarker(f *testing.F) {
	for _, golden := range readGolden[goldenMarker](f, "markers-v1.json") {
		f.Add(golden.Marker, golden.Member.Namespace, golden.Member.Name)
	}
	f.Fuzz(func(t *testing.T, text, namespace, name string) {
		member := Key{Namespace: namespace, Name: name}
		if read, err := ReadMarker(text, member); err == nil && read.Set != "" {
			again, err := ReadMarker(read.String(), member)
			require.NoError(t, err)
			require.Equal(t, read.Set, again.Set)
			require.Equal(t, read.Parent.Name, again.Parent.Name)
		}
	})
}
