package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"github.com/spf13/viper"
)

// FileFlag names the config file. It is the one setting that the file cannot hold.
const (
	FileFlag     = "config"
	fileVariable = Prefix + "CONFIG"
)

// Origin is where a setting's value comes from, in rising order of precedence.
type Origin int

// The origins.
const (
	FromDefault Origin = iota
	FromFile
	FromVariable
	FromFlag
)

// Config holds the settings of one command.
type Config struct {
	// Warnings name the EVERYARCH_* variables that resemble no setting.
	Warnings []string

	viper *viper.Viper
	flags *pflag.FlagSet
	file  *file
}

// Load reads the file and the variables, and validates the settings that flags has.
func Load(flags *pflag.FlagSet) (*Config, error) {
	path, _ := flags.GetString(FileFlag)
	if path == "" {
		path = os.Getenv(fileVariable)
	}
	file, err := readFile(path)
	if err != nil {
		return nil, err
	}
	c := &Config{viper: viper.New(), flags: flags, file: file}
	if c.Warnings, err = checkVariables(os.Environ()); err != nil {
		return nil, err
	}
	for _, e := range table {
		if err := c.bind(e); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *Config) bind(e *Entry) error {
	c.viper.SetDefault(e.Key, e.Default)
	err := c.viper.BindEnv(append([]string{e.Key}, e.Variables()...)...)
	if written, found := c.file.settings[e.Key]; found {
		err = errors.Join(err, c.viper.MergeConfigMap(map[string]any{e.Key: written.values}))
	}
	flag := c.flags.Lookup(e.Flag)
	if err != nil || flag == nil {
		return err
	}
	if err := c.viper.BindPFlag(e.Key, flag); err != nil {
		return err
	}
	if err := e.validate(c.values(e)); err != nil {
		return fmt.Errorf("%s: %w", c.Place(e), err)
	}
	return nil
}

// Path returns the config file's path, or nothing where there is none.
func (c *Config) Path() string { return c.file.path }

// Dir returns the directory that paths in the config file are relative to.
func (c *Config) Dir() string { return filepath.Dir(c.file.path) }

// Origin says where the setting's value comes from.
func (c *Config) Origin(e *Entry) Origin {
	_, inFile := c.file.settings[e.Key]
	switch {
	case c.flags.Changed(e.Flag):
		return FromFlag
	case setVariable(e) != "":
		return FromVariable
	case inFile:
		return FromFile
	}
	return FromDefault
}

// Place names the flag, variable or line that set the entry, for a message.
func (c *Config) Place(e *Entry) string {
	switch c.Origin(e) {
	case FromVariable:
		return setVariable(e)
	case FromFile:
		return fmt.Sprintf("%s:%d: %s", c.file.path, c.file.settings[e.Key].line, e.Key)
	default:
		return "--" + e.Flag
	}
}

func (c *Config) values(e *Entry) []string {
	var values []string
	switch value := c.viper.Get(e.Key).(type) {
	case []string:
		values = value
	case string:
		values = strings.Split(value, "\n")
	default:
		values = []string{c.viper.GetString(e.Key)}
	}
	return e.split(values)
}

// split separates joined values and drops empty ones, so that an empty variable is an unset one.
func (e *Entry) split(joined []string) (values []string) {
	for _, text := range joined {
		parts := []string{text}
		if e.Shape == List {
			parts = strings.Split(text, ",")
		}
		for _, part := range parts {
			if e.Shape != Repeated {
				part = strings.TrimSpace(part)
			}
			if part != "" {
				values = append(values, part)
			}
		}
	}
	return values
}

func setVariable(e *Entry) string {
	for _, name := range e.Variables() {
		if os.Getenv(name) != "" {
			return name
		}
	}
	return ""
}

// checkVariables fails on a likely typo, which could switch a check off unseen.
// Other names only warn, since Kubernetes and CI systems make some up.
func checkVariables(environment []string) (warnings []string, err error) {
	known := []string{fileVariable}
	for _, e := range table {
		known = append(known, e.Variables()...)
	}
	for _, pair := range environment {
		name, _, _ := strings.Cut(pair, "=")
		if !strings.HasPrefix(name, Prefix) || slices.Contains(known, name) {
			continue
		}
		nearest, distance := Nearest(name, known)
		message := fmt.Sprintf("unknown variable %s in the environment; did you mean %s?", name, nearest)
		if distance <= 2 && distance*3 <= len(name)-len(Prefix) {
			return nil, errors.New(message)
		}
		warnings = append(warnings, message)
	}
	return warnings, nil
}
