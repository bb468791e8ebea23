"""What readers query. Nothing private or withheld comes out of here."""
