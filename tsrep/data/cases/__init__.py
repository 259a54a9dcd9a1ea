"""Sets of separate series, called cases, as in the UCR, UEA and Monash archives."""
