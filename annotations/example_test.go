package annotations_test

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/cel"
)

func ExampleConfig_Read() {
	desired := &metav1.ObjectMeta{Annotations: map[string]string{"eno.azure.io/replace": "true", "team": "web"}}
	fmt.Println(annotations.Config{}.Read(desired))
	// Output: map[replace:true] <nil>
}

func ExampleConfig_Strip() {
	desired := map[string]any{"metadata": map[string]any{
		"annotations": map[string]any{"eno.azure.io/replace": "true", "team": "web"},
	}}
	annotations.Config{}.Strip(desired)
	fmt.Println(desired)
	// Output: map[metadata:map[annotations:map[team:web]]]
}

func ExampleConfig_Validate() {
	fmt.Println(annotations.Config{Prefix: "example.com/"}.Validate())
	// Output: the annotation prefix "example.com/" is not a DNS subdomain; write one such as example.com, without a slash
}

func ExampleConfig_Parse() {
	own := map[string]string{annotations.KeyIgnoreFields: "self.spec.replicas"}
	parent := map[string]string{annotations.KeyReconcileInterval: "15m"}

	directives, _ := annotations.Config{}.Parse(own, parent)
	fmt.Println(directives.IgnoreFields, directives.ReconcileInterval)
	// Output: [spec.replicas] 15m0s
}

func ExampleError() {
	_, err := annotations.Config{}.Parse(map[string]string{"replace_when": "true"}, nil)

	var bad *annotations.Error
	fmt.Println(errors.As(err, &bad) && bad.Terminal())
	fmt.Println(err)
	// Output:
	// true
	// annotation eno.azure.io/replace_when: no such directive; did you mean eno.azure.io/replace-when?
}

func ExampleDirectives_HasExpressions() {
	directives, _ := annotations.Config{}.Parse(map[string]string{annotations.KeyReplaceWhen: "has(self.data)"}, nil)

	// Decide needs the live object in State.Vars, but there is no need to call Override.
	fmt.Println(directives.HasExpressions(), directives.HasOverrides())
	// Output: true false
}

func ExampleDirectives_Decide() {
	live := map[string]any{"data": map[string]any{"legacy": "1"}}

	own := map[string]string{annotations.KeyReplaceWhen: "has(self.data.legacy)"}
	directives, err := annotations.Config{}.Parse(own, nil)
	if err != nil {
		panic(err)
	}
	state := annotations.State{Exists: true, Vars: cel.Vars{Self: live}}
	decision, err := directives.Decide(context.Background(), state)
	if err != nil {
		panic(err)
	}
	fmt.Println(decision.Strategy, "because", decision.Reason)
	// Output: replace because replace-when is true
}

func ExampleDirectives_Override() {
	live := map[string]any{"data": map[string]any{"memory": "2Gi"}}
	desired := map[string]any{"data": map[string]any{"memory": "1Gi"}}

	directives, _ := annotations.Config{AllowOverrides: true}.Parse(map[string]string{annotations.KeyOverrides: `[{
		"path": "data.memory",
		"valueExpression": "self.data.memory",
		"condition": "compareResourceQuantities(self.data.memory, desired.data.memory) > 0"
	}]`}, nil)

	state := annotations.State{Exists: true, Vars: cel.Vars{Self: live, Desired: desired}}
	_, overridden, err := directives.Override(context.Background(), state)
	fmt.Println(overridden, err)
	// Output: map[data:map[memory:2Gi]] <nil>
}
