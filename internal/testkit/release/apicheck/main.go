// Apicheck fails if a module's exported Go API has changed incompatibly:
//
//	apicheck OLD_ROOT NEW_ROOT
//
// It is a module of its own, so that apidiff does not raise the versions of
// the product's dependencies.
package main

import (
	"errors"
	"fmt"
	"go/types"
	"log"
	"os"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: apicheck OLD_ROOT NEW_ROOT")
	}
	changes, err := incompatible(os.Args[1], os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	if len(changes) > 0 {
		log.Fatal(strings.Join(changes, "\n"))
	}
}

func incompatible(oldRoot, newRoot string) (changes []string, _ error) {
	before, errBefore := load(oldRoot)
	after, errAfter := load(newRoot)
	if err := errors.Join(errBefore, errAfter); err != nil {
		return nil, err
	}
	for _, change := range apidiff.ModuleChanges(before, after).Changes {
		if !change.Compatible {
			changes = append(changes, change.Message)
		}
	}
	return changes, nil
}

// load returns the packages that another module can import.
func load(root string) (*apidiff.Module, error) {
	all, err := packages.Load(&packages.Config{Dir: root, Mode: packages.NeedName | packages.NeedModule}, "./...")
	if err != nil {
		return nil, err
	}
	var module apidiff.Module
	var paths []string
	for _, p := range all {
		if p.Module != nil && p.Name != "main" && !internal(p.PkgPath) {
			module.Path, paths = p.Module.Path, append(paths, p.PkgPath)
		}
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("%s has no public package", root)
	}
	public, err := packages.Load(&packages.Config{Dir: root, Mode: packages.NeedName | packages.NeedImports | packages.NeedTypes}, paths...)
	if err != nil {
		return nil, err
	}
	for _, p := range public {
		if len(p.Errors) > 0 {
			return nil, p.Errors[0]
		}
		resolveAliases(p.Types)
		module.Packages = append(module.Packages, p.Types)
	}
	return &module, nil
}

func internal(path string) bool { return slices.Contains(strings.Split(path, "/"), "internal") }

// resolveAliases renames each internal type that p has an exported alias of,
// as if p declared it. apidiff compares another package's types by path and
// name alone, so it would refuse a harmless move and miss a removed field.
func resolveAliases(p *types.Package) {
	for _, name := range p.Scope().Names() {
		alias, ok := p.Scope().Lookup(name).(*types.TypeName)
		if !ok || !alias.Exported() {
			continue
		}
		named, ok := types.Unalias(alias.Type()).(*types.Named)
		if ok && named.Obj().Pkg() != nil && internal(named.Obj().Pkg().Path()) {
			*named.Obj() = *types.NewTypeName(alias.Pos(), p, name, named.Origin())
		}
	}
}
