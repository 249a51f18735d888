package objpath

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRespellings(t *testing.T) {
	obj := map[string]any{
		"data":       map[string]any{"password": "", "tls.key": "", "DB_USER": "", "key1": "", "max-size": "", "a": ""},
		"containers": []any{map[string]any{"name": "web", "image": ""}},
	}
	for written, want := range map[string]string{
		"data.pasword":                 "data.password",
		"data.passwrod":                "data.password",
		"data.passwd":                  "data.password",
		"data.passwort":                "data.password",
		"dat.password":                 "data.password",
		"Data.password":                "data.password",
		"data.tls.key":                 `data["tls.key"]`,
		"data.tls.kye":                 `data["tls.key"]`,
		"data.db-user":                 "data.DB_USER",
		`containers[name="wbe"].image`: `containers[name="web"].image`,
		`containers[Name="web"].image`: `containers[name="web"].image`,
		"containers.image":             "containers[*].image",
		"containers.web.image":         `containers[name="web"].image`,
		"data.password2":               "",
		"data.key2":                    "",
		"data.min-size":                "",
		"data.b":                       "",
		"data.tls.crt":                 "",
		"data.pasword.inside":          "",
		`containers[name="db"].image`:  "",
	} {
		path, err := Parse(written)
		require.NoError(t, err)
		got := ""
		for _, meant := range path.Respellings(obj) {
			got += meant.String()
		}
		assert.Equal(t, want, got, written)
	}
}
