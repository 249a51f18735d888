package apply

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

func TestOverrideReadsVariableAfterEscapedWhitespace(t *testing.T) {
	for name, space := range map[string]string{"space": ` `, "newline": `\n`, "tab": `\t`} {
		t.Run(name, func(t *testing.T) {
			c := e2e.OnFake(t)
			a := c.Applier(reconcile.Options{AllowOverrides: true})
			config := e2e.Annotated(c.Manifest("ConfigMap", "data: {key: value}"), "overrides",
				`[{"path": "self.data.key", "value": "overridden", "condition": "false ||`+space+`parent.data.size == 'large'"}]`)
			assert.Empty(t, a.Must(reconcile.Created, config, reconcile.WithParent(c.Manifest("ConfigMap", "data: {size: large}"))).Warnings)
			c.Wants(config, "data: {key: overridden}")
		})
	}
}
