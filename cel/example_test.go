package cel_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/kconverge/kconverge/cel"
)

func ExampleCompile() {
	_, err := cel.Compile("self.spec.replicas >")
	fmt.Println(err)
	// Output: line 1, column 21: the expression ends too early; complete it
}

func ExampleProgram_Bool() {
	live := map[string]any{"data": map[string]any{"memory": "2Gi"}}

	condition, err := cel.Compile("compareResourceQuantities(self.data.memory, '1Gi') > 0")
	if err != nil {
		panic(err)
	}
	fmt.Println(condition.Bool(context.Background(), cel.Vars{Self: live}))
	// Output: true <nil>
}

func ExampleProgram_Value() {
	expression, _ := cel.Compile("self.?spec.replicas.orValue(1) * 2")
	fmt.Println(expression.Value(context.Background(), cel.Vars{}))
	// Output: 2 <nil>
}

func ExampleProgram_Uses() {
	condition, _ := cel.Compile("has(parent.spec.paused)")
	fmt.Println(condition.Uses("parent"), condition.Uses("self"))
	// Output: true false
}

func ExampleError() {
	condition, _ := cel.Compile("self.spec.paused")
	_, err := condition.Bool(context.Background(), cel.Vars{Self: map[string]any{"spec": map[string]any{}}})

	var failed *cel.Error
	fmt.Println(errors.As(err, &failed) && failed.MissingKey)
	fmt.Println(err)
	// Output:
	// true
	// line 1, column 10: no such key: paused; test for it with has(), or give a default as in self.?a.b.orValue(0)
}
