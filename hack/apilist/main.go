// Apilist writes the exported API of each package to DIR/NAME.txt, as Go source without bodies.
// hack/api.sh runs it:
//
//	apilist DIR PACKAGE...
package main

import (
	"fmt"
	"go/importer"
	"go/token"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 3 {
		log.Fatal("usage: apilist DIR PACKAGE...")
	}
	for _, pattern := range os.Args[2:] {
		if err := write(os.Args[1], pattern); err != nil {
			log.Fatalf("listing %s: %v", pattern, err)
		}
	}
}

func write(dir, pattern string) error {
	list := exec.Command("go", "list", "-export", "-f", "{{.ImportPath}} {{.Export}}", pattern)
	list.Stderr = os.Stderr
	out, err := list.Output()
	if err != nil {
		return fmt.Errorf("go list: %w", err)
	}
	path, exportFile, _ := strings.Cut(strings.TrimSpace(string(out)), " ")
	open := func(string) (io.ReadCloser, error) { return os.Open(exportFile) }
	pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", open).Import(path)
	if err != nil {
		return err
	}
	source, err := listing(pkg)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, pkg.Name()+".txt"), source, 0o644)
}
