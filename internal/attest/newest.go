package attest

// NewestKID returns the id of the key that was added last.
func (k *Keyring) NewestKID() string { return k.file.Keys[len(k.file.Keys)-1].KID }
