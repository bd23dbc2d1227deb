"""Looking into a database from outside the product."""

from sqlalchemy import NullPool, create_engine, make_url, text


def engine(url):
    url = make_url(url)
    if url.drivername == "postgresql":
        url = url.set(drivername="postgresql+psycopg")
    return create_engine(url, poolclass=NullPool)


def sql(url, statement, **parameters):
    """Run and commit one statement; its rows, if it has any."""
    with engine(url).begin() as connection:
        result = connection.execute(text(statement), parameters)
        return [tuple(row) for row in result] if result.returns_rows else None


def chunk_bytes(url):
    return sql(url, "SELECT coalesce(sum(length(data)), 0) FROM chunks")[0][0]


def database_bytes(url):
    if url.startswith("sqlite"):
        return sql(url, "PRAGMA page_count")[0][0] * sql(url, "PRAGMA page_size")[0][0]
    return sql(url, "SELECT pg_database_size(current_database())")[0][0]


def unused_chunks(url):
    return sql(url, "SELECT id FROM chunks WHERE id NOT IN (SELECT chunk_id FROM version_chunks)")
