package query

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/json"
	"errors"
)

// Anyone who can join a job's consumer group can advertise an address, and be asked for rows. So instances never
// send the token. They encrypt and authenticate their messages with keys that are derived from it.
//
// The asker picks a random ID for each exchange. The keys depend on that ID, on the address that is asked, and on
// the direction. A false member therefore cannot read a question, change it, pass it to another instance, or
// answer it, even with an answer that it has recorded.

const (
	keyBytes = 32

	// stretchRounds slow down someone who tries to guess the token from a recorded message.
	stretchRounds = 100_000
)

var errNotSealed = errors.New("the message was not made with this instance's WEIR_HTTP_TOKEN, or is for another address")

// A direction tells the two messages of an exchange apart.
type direction string

const (
	toOwner direction = "question"
	toAsker direction = "answer"
)

// An exchange is one question to the instance at an address, and its answer.
type exchange struct {
	secret      []byte // from stretch
	id, address string
}

func stretch(token string) ([]byte, error) {
	return pbkdf2.Key(sha256.New, token, []byte("weir instances"), stretchRounds, keyBytes)
}

func (e exchange) cipher(d direction) (cipher.AEAD, error) {
	key, err := hkdf.Key(sha256.New, e.secret, []byte(e.id), string(d)+" "+e.address, keyBytes)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func seal[T question | answer](e exchange, d direction, message T) ([]byte, error) {
	aead, err := e.cipher(d)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(message)
	return aead.Seal(nil, nil, text, nil), err
}

func unseal[T question | answer](e exchange, d direction, sealed []byte) (message T, _ error) {
	aead, err := e.cipher(d)
	if err != nil {
		return message, err
	}
	text, err := aead.Open(nil, nil, sealed, nil)
	if err != nil {
		return message, errNotSealed
	}
	err = json.Unmarshal(text, &message)
	return message, err
}
